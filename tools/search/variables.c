/* The stage that takes things out of the environment: variables, entries of path lists, the user
 * site, and what JIT caches hold. */
#include "search/searcher.h"

#include "base/pattern.h"
#include "collect/group_setup.h"
#include "diagnose/changes.h"
#include "history/history.h"
#include "query/audit.h"
#include "query/packages.h"

#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define PATH_LISTS "LD_LIBRARY_PATH LD_PRELOAD PYTHONPATH"
/* These keep a program from writing or sending something. */
#define LEFT_ALONE "PYTHONDONTWRITEBYTECODE PYTHONPYCACHEPREFIX *DRY_RUN* *DRYRUN* *OFFLINE*"

static void add_entries(candidate_list *pool, const struct lead *lead, const struct variable *list)
{
    bool is_python = equal(list->name, "PYTHONPATH"), is_preload = equal(list->name, "LD_PRELOAD");
    enum cause cause = is_python ? CAUSE_SHADOWED_PACKAGE : CAUSE_SHADOWED_LIBRARY;
    string_list entries = split(list->value, is_preload ? ": " : ":"), seen = {0};
    for (size_t i = 0; *list->value && i < entries.count; i++) {
        const char *entry = entries.items[i];
        if ((is_preload && !*entry) || !add_unique(&seen, entry))
            continue;
        struct candidate *candidate = new_candidate(
            lead, is_preload ? CAUSE_BAD_SETTING : cause,
            format("without entry %zu of %s", i + 1, list->name),
            format("%s in %s makes the run fail", *entry ? entry : "the empty entry", list->name));
        candidate->entry = NEW(struct variable, list->name, entry);
        candidate->finding->culprit = entry;
        PUSH(*pool, candidate);
    }
}

/* True for a variable of the stack, and for one that is named for a GPU package in the error. The
 * user's own packages do not count. */
static bool is_worth_unsetting(const struct lead *lead, string_list packages,
                               const struct variable *variable)
{
    const struct python_environment *python = group_of(&lead->rerun->run)->python;
    const char *word = normal_package_name(until(variable->name, "_"));
    bool is_of_package =
        python && contains(variable->name, "_") &&
        ANY(package, python->distributions,
            has_string(packages, package->name) && equal(until(package->name, "-"), word) &&
                package->origin != ORIGIN_URL && uses_gpu_stack(package));
    return (is_stack_variable(variable->name) || is_of_package) &&
           !matches_any(variable->name, LEFT_ALONE) && may_record_or_change(variable);
}

/* Logs the variables that the command sets itself, since no rerun can change those. A trace shows
 * only some, so the command's words and its shell scripts are read too. */
static void note_variables_of_command(struct searcher *searcher, const struct run *run)
{
    const struct process_group *group = group_of(run);
    string_list names = MAP_TO_STRINGS(each, group->overrides, each->name),
                words = searcher->runner->command;
    PUSH_ALL(names, MAP_TO_STRINGS(each, group->later_variables, each->name));
    for (size_t i = 0; i < words.count; i++) {
        const char *text = i < 2 ? read_text(&this_machine, words.items[i]) : NULL;
        bool is_script =
            text && (ends_with(words.items[i], ".sh") || has_match(text, "^#!.*sh\\b"));
        PUSH_ALL(names,
                 all_captures(is_script ? text : words.items[i],
                              "(?m)(?:^|[;&]|\\b(?:export|env) )[ \\t]*+(?<name>\\w++)=", "name"));
    }
    EACH (name, FILTER(each, names, is_stack_variable(each)))
        add_unique(&searcher->log->not_tried, format("the %s that the command sets itself", name));
}

static void add_variables(struct searcher *searcher, candidate_list *pool, const struct lead *lead)
{
    const struct run *run = &lead->rerun->run;
    string_list packages = packages_in_error(run->snapshot, run->findings);
    EACH (variable, without_shim(own_variables())) {
        const char *name = variable->name;
        struct fix *fix = variable_fix(name, NULL);
        if (!variable->value)
            continue;
        if (matches_any(name, PATH_LISTS)) {
            add_entries(pool, lead, variable);
        } else if (is_worth_unsetting(lead, packages, variable) && may_try(searcher, lead, fix)) {
            struct candidate *candidate = new_candidate(
                lead, CAUSE_BAD_SETTING, format("unset %s", name),
                format("%s=%s makes the run fail", name, shell_word(variable->value)));
            candidate->fix = fix;
            PUSH(*pool, candidate);
        }
    }
    note_variables_of_command(searcher, run);
}

static void add_user_site(candidate_list *pool, const struct lead *lead)
{
    const struct python_environment *python = group_of(&lead->rerun->run)->python;
    const struct path_entry *site =
        python ? FIND(each, python->import_path, each->source == PATH_USER_SITE) : NULL;
    if (!site)
        return;
    struct candidate *candidate = new_candidate(
        lead, CAUSE_SHADOWED_PACKAGE, "without the user site",
        format("a package in the user site, %s, makes the run fail", site->directory));
    candidate->fix = variable_fix("PYTHONNOUSERSITE", "1");
    candidate->finding->culprit = site->directory;
    PUSH(*pool, candidate);
}

static const char *place_of(const struct jit_cache *cache)
{
    variable_list own = own_variables();
    const char *home = or_else(first_variable_of(own, "HOME"), "/"), *place = cache->usual_place,
               *chosen = first_variable_of(own, cache->variable);
    if (chosen || !place)
        return chosen ? collapse_path(absolute_path(working_directory(), chosen)) : NULL;
    if (*place == '/')
        return replace_all(place, "*", or_else(first_variable_of(own, "LOGNAME USER"), "root"));
    const char *caches =
        or_else(first_variable_of(own, "XDG_CACHE_HOME"), path_join(home, ".cache"));
    return format("%s%s", *place == '~' ? home : caches, place + 1);
}

/* The fix moves on to a new directory beside the old one, so that nothing has to be deleted. */
static void add_caches(candidate_list *pool, const struct lead *lead)
{
    EACH_ROW (cache, jit_caches) {
        const char *place = place_of(cache), *fresh = NULL;
        if (!place || !list_directory(&this_machine, place).count)
            continue;
        for (int number = 2; !fresh || path_exists(&this_machine, fresh); number++)
            fresh = format("%s-%d", place, number);
        if (access(directory_of(place), W_OK) != 0)
            fresh = format("%s/.cache/%s-%ld", or_else(getenv("HOME"), "/tmp"), base_name(place),
                           (long)time(NULL));
        struct candidate *candidate = new_candidate(
            lead, CAUSE_STALE_EXTENSION, format("an empty cache for %s", cache->title),
            format("what is cached for %s in %s makes the run fail", cache->title, place));
        candidate->cache = cache;
        candidate->cache_path = fresh;
        candidate->finding->culprit = place;
        PUSH(*pool, candidate);
    }
}

/* Taking away a driver that works would nearly always break the run, and hide the other results. */
static bool supplies_working_driver(const struct candidate *candidate, const struct run *run)
{
    return candidate->entry &&
           ANY(group, run->snapshot->groups,
               has_started_driver(group) && driver_in_use(group) &&
                   same_file(&this_machine, directory_of(driver_in_use(group)->path),
                             candidate->entry->value));
}

void try_variables(struct searcher *searcher, const struct lead *lead)
{
    const struct run *run = &lead->rerun->run;
    candidate_list pool = {0};
    add_variables(searcher, &pool, lead);
    add_user_site(&pool, lead);
    add_caches(&pool, lead);
    /* What a rule's fix or an earlier value has set must not be undone. */
    EACH (made, fix_of(lead->rerun->candidates)->changes)
        pool =
            FILTER(each, pool,
                   !each->fix || !ANY(change, each->fix->changes, equal(change->name, made->name)));
    search_pool(searcher, lead, FILTER(each, pool, !supplies_working_driver(each, run)));
    search_pool(searcher, lead, FILTER(each, pool, supplies_working_driver(each, run)));
}
