#include "prove/list_releases.h"

#include "base/child.h"
#include "base/pattern.h"
#include "base/progress.h"
#include "base/versions.h"
#include "launch/background.h"

#define ANSWER_SECONDS 120
#define MOST_RELEASES_ASKED 60

static const char *answer_to(string_list words)
{
    words.items[0] = or_else(program_path(words.items[0]), words.items[0]);
    return run_child(words,
                     environment_without("LD_PRELOAD PYTHONPATH PYTHONHOME *_QUIET FORCE_COLOR"),
                     NULL, ANSWER_SECONDS)
        .output;
}

static string_list words_before_install(const struct clone_run *clone_run, const struct fix *fix)
{
    string_list words = {0};
    command_list commands = commands_in_clone(clone_run, fix);
    for (size_t i = 0; i + 1 < commands.count; i++) /* such as ensurepip */
        answer_to(*commands.items[i]);
    EACH (word, commands.count ? *LAST(commands) : words) {
        if (equal(word, "install"))
            break;
        PUSH(words, word);
    }
    return words;
}

/* The release that uv would install for the specification, or NULL. */
static const char *choice_of_uv(const struct clone_run *clone_run, const char *specification)
{
    struct fix *fix = pip_fix(STRING_LIST(specification));
    fix->packages.takes_only_wheels = true;
    string_list *words = LAST(commands_in_clone(clone_run, fix));
    if (!words)
        return NULL;
    PUSH_ALL(*words,
             split("--dry-run --no-deps --reinstall --upgrade --no-refresh --color never", " "));
    progress("listing the releases");
    return first_capture(answer_to(*words), "(?m)^ \\+ \\S+==(?<version>\\S+)", "version");
}

/* uv has no command that lists releases, so it is asked for the newest below the last, in turn. */
static struct listed_releases ask_uv(const struct clone_run *clone_run,
                                     const struct installed_package *package)
{
    struct listed_releases listed = {0};
    const char *name = package->name;
    while (listed.versions.count < MOST_RELEASES_ASKED && !interruption())
        if (!add_unique(&listed.versions,
                        choice_of_uv(clone_run, format("%s%s", name,
                                                       if_known("<", LAST(listed.versions), "")))))
            return listed;
    listed.limit =
        format("the releases of %s before %s", name, or_else(LAST(listed.versions), "any"));
    add_unique(&listed.versions,
               choice_of_uv(clone_run, format("%s==%s", name, public_version(package->version))));
    return listed;
}

struct listed_releases list_releases(struct clone_run *clone_run, const struct process_group *group,
                                     const struct installed_package *package)
{
    const char *name = package->name;
    clone_run->group = clone_run->group ?: group;
    const char *trouble = prepare_clone(clone_run);
    hold_interruptions();
    if (trouble)
        return (struct listed_releases){
            .limit = format("other releases of %s, because there is no clone", name)};
    struct listed_releases listed = {0};
    bool is_conda = package->manager == MANAGER_CONDA;
    string_list words =
                    words_before_install(clone_run, package_fix(PACKAGES_INSTALL, package->manager,
                                                                NULL, STRING_LIST(name))),
                found = {0};
    if (words.count && is_conda) {
        PUSH_ALL(words, STRING_LIST("search", "--json", "-c", "conda-forge", name));
        found = all_captures(answer_to(words), "\"version\": ?\"(?<version>[^\"]+)\"", "version");
    } else if (words.count && group->python->installer == INSTALLER_UV) {
        listed = ask_uv(clone_run, package);
    } else if (words.count) {
        PUSH_ALL(words, STRING_LIST("index", "versions", "--only-binary=:all:", name));
        found =
            split(replace_all(or_else(first_capture(answer_to(words),
                                                    "(?m)^Available versions: (?<all>.*)", "all"),
                                      ""),
                              " ", ""),
                  ",");
    }
    progress_end();
    EACH (version, found)
        add_unique(&listed.versions, *version ? version : NULL);
    /* A private package may share its name with a stranger's, whose code must not be run. */
    if (!ANY(version, listed.versions,
             equal(public_version(version), public_version(package->version))))
        return (struct listed_releases){
            .limit = format(
                "other releases of %s, because the installer does not list the installed one",
                name)};
    return listed;
}
