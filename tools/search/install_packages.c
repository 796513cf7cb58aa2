/* Installs a rerun's packages into the clone, and says first how much that may download. */
#include "search/searcher.h"

#include "base/versions.h"
#include "diagnose/differences.h"
#include "launch/background.h"
#include "render/report.h"
#include "system/python/environment.h"

static bool is_installed(const struct process_group *group, const char *specification)
{
    const char *pin = pin_of(specifier_in(specification));
    return pin && ANY(package, group->python->distributions,
                      equal(package->name, normal_package_name(specification)) &&
                          !compare_package_versions(package->version, pin));
}

static void tell_download(const struct searcher *searcher, const struct process_group *group,
                          const struct fix *step)
{
    string_list wanted = step->packages.reinstall;
    PUSH_ALL(wanted, FILTER(each, step->packages.install, !is_installed(group, each)));
    long bytes = 0;
    EACH (specification, wanted)
        bytes += installed_bytes(group, normal_package_name(specification));
    if (wanted.count)
        tell(searcher->runner,
             format("installing %s in the clone%s", join(wanted, " "),
                    bytes ? format("; up to about %s to download, going by what is installed",
                                   size_text(bytes))
                          : ""));
}

static installed_list packages_at(const char *prefix)
{
    struct root *root = new_root(NULL);
    struct process_group group = {.python = python_environment_at(root, prefix), .is_audit = true};
    return group.python ? installed_packages(root, &group, false) : (installed_list){0};
}

const char *install_packages(struct searcher *searcher, struct rerun *rerun, const struct fix *fix)
{
    struct clone_run *clone_run = &searcher->runner->clone_run;
    const struct candidate *first =
        FIND(each, rerun->candidates, each->fix && each->fix->kind == FIX_PACKAGES);
    const struct process_group *group = first ? first->finding->group : clone_run->group;
    size_t done = 0;
    while (done < clone_run->steps.count && done < fix->earlier.count &&
           equal(command_for(group, clone_run->steps.items[done]),
                 command_for(group, fix->earlier.items[done])))
        done++;
    while (clone_run->steps.count > done)
        take_back_step(clone_run);
    for (; done < fix->earlier.count; done++) {
        tell_download(searcher, group, fix->earlier.items[done]);
        const char *trouble = install_in_clone(clone_run, group, fix->earlier.items[done]);
        hold_interruptions();
        if (trouble)
            return trouble;
    }
    const char *trouble = prepare_clone(clone_run);
    hold_interruptions();
    if (trouble)
        return trouble;
    rerun->packages =
        find_package_changes(packages_at(group->python->prefix), packages_at(clone_run->clone));
    /* A held package may change only where another of the candidates asks for that. */
    const struct change *moved =
        FIND(change, rerun->packages,
             !ANY(each, rerun->candidates,
                  each->fix && each->fix->kind == FIX_PACKAGES &&
                      !has_string(each->held, normal_package_name(change->name))));
    return moved ? format("the installer changed %s too", moved->name) : NULL;
}
