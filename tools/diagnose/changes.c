#include "diagnose/changes.h"

#include "knowledge/libraries.h"
#include "query/audit.h"
#include "query/run_errors.h"

struct process_group *group_at_fault(const struct snapshot *snapshot, finding_list findings)
{
    const struct process_error *error = FIRST(find_run_errors(snapshot).fatal);
    struct process_group *raiser =
        error ? group_that_raised(snapshot, error->group, error->failure) : NULL;
    if (raiser && raiser->python)
        return raiser;
    const struct finding *first =
        FIND(each, findings, each->severity > SEVERITY_NOTE && each->group->python);
    return first ? first->group : main_group(snapshot);
}

static void add_owners(string_list *names, const struct library *file)
{
    if (file)
        EACH (owner, FILTER(each, file->owners, is_pip_or_conda(each->manager)))
            add_unique(names, normal_package_name(owner->name));
}

static void add_packages_of_failure(string_list *names, const struct process_group *group,
                                    const struct failure *failure)
{
    if (!group->python)
        return;
    const struct audit *audit = audit_of_failure(group, failure, false);
    add_unique(names, audit && audit->raiser ? audit->raiser->name : NULL);
    add_unique(names, audit && audit->named ? audit->named->name : NULL);
    EACH (package, group->python->distributions)
        if (names_package(message_of(failure), package->name))
            add_unique(names, package->name);
    for (size_t i = failure->is_python ? failure->frames.count : 0; i-- > 0;) {
        const struct distribution *package = distribution_of_frame(group, failure->frames.items[i]);
        add_unique(names, package ? package->name : NULL);
    }
    /* An extension may print why it fails, and then raise an error that says nothing. */
    EACH (need, audit && audit->raiser ? dependencies_in(group->python) : (dependency_list){0})
        if (need->by == audit->raiser && need->installed && group->output &&
            names_package(group->output, need->name))
            add_unique(names, need->name);
}

string_list packages_in_error(const struct snapshot *snapshot, finding_list findings)
{
    string_list names = {0};
    EACH (error, find_run_errors(snapshot).fatal)
        add_packages_of_failure(&names, group_that_raised(snapshot, error->group, error->failure),
                                error->failure);
    EACH (finding, warnings_and_errors(findings))
        EACH (symptom, FILTER(each, finding->symptoms, !comes_with_driver(each->subject))) {
            add_owners(&names, symptom->fault ? symptom->fault->requester : NULL);
            add_owners(&names, symptom->fault ? symptom->fault->found : symptom->file);
            if (symptom->driver_error)
                add_owners(&names, library_at(symptom->group, symptom->driver_error->by));
        }
    return names;
}

struct ranking {
    const struct process_group *group;
    finding_list findings; /* warnings and errors */
    string_list packages;  /* in the error */
    const char *text;      /* of the error, and the headlines that name a cause */
    bool is_about_gpu;
};

static bool is_required_by_any(const struct ranking *ranking, const char *name)
{
    return ranking->group &&
           ANY(need, dependencies_in(ranking->group->python),
               equal(need->name, name) && has_string(ranking->packages, need->by->name));
}

static bool proposes_changing(const struct finding *finding, const char *variable)
{
    return ANY(fix, finding->fixes, ANY(change, fix->changes, equal(change->name, variable)));
}

/* 2 for what the error or a finding names, 1 for what is one step away from that, or else 0. */
static int closeness(const struct ranking *ranking, const struct change *change)
{
    const char *name = change->name, *owner = normal_package_name(until(name, "_"));
    switch (change->kind) {
    case CHANGED_PACKAGE:
        if (has_string(ranking->packages, normal_package_name(name)) ||
            names_package(ranking->text, name))
            return 2;
        return is_required_by_any(ranking, normal_package_name(name));
    case CHANGED_VARIABLE:
        if (contains(ranking->text, name) ||
            ANY(finding, ranking->findings, proposes_changing(finding, name)))
            return 2;
        return !equal(owner, "cuda") &&
               (names_package(ranking->text, owner) || has_string(ranking->packages, owner));
    case CHANGED_LIBRARY:
        return 2 * (contains(ranking->text, format("%s.", library_stem(name))) ||
                    ANY(finding, ranking->findings,
                        equal(library_stem(finding->library), library_stem(name))));
    default:
        return ranking->is_about_gpu;
    }
}

struct ranked_changes rank_changes(const struct snapshot *snapshot, finding_list findings)
{
    if (!snapshot->history)
        return (struct ranked_changes){0};
    struct ranking ranking = {group_at_fault(snapshot, findings), warnings_and_errors(findings),
                              .packages = packages_in_error(snapshot, findings)};
    string_list texts = MAP_TO_STRINGS(
        finding, ranking.findings, finding->cause == CAUSE_UNEXPLAINED ? NULL : finding->summary);
    EACH (error, find_run_errors(snapshot).fatal) {
        PUSH(texts, message_of(error->failure));
        ranking.is_about_gpu |= error->failure->topic >= TOPIC_GPU;
    }
    ranking.text = join(texts, "\n");
    EACH (finding, ranking.findings)
        ranking.is_about_gpu |=
            ANY(symptom, finding->symptoms, symptom->status || comes_with_driver(symptom->subject));
    struct ranked_changes ranked = {.group = ranking.group};
    for (int wanted = 2; wanted >= 0; wanted--) {
        ranked.bearing = ranked.all.count;
        PUSH_ALL(ranked.all,
                 FILTER(each, snapshot->history->changes, closeness(&ranking, each) == wanted));
    }
    return ranked;
}
