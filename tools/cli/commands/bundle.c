/* `cudatrace bundle` writes a run as one redacted file, and says what is in it. */
#include "bundle/storage.h"
#include "cli/inputs.h"
#include "cli/output.h"

static bool write_bundle(const struct options *options, const struct report *report)
{
    json_t *json =
        json_pack("{s:i, s:s, s:b, s:s, s:o, s:o, s:o}", BUNDLE_FORMAT_KEY, SNAPSHOT_FORMAT,
                  "written_by", "cudatrace " CUDATRACE_VERSION, "redacted", !options->keeps_names,
                  "verdict", verdict_name(report), "ending", ending_to_json(report->snapshot),
                  "findings", findings_to_json(report->findings, options->is_verbose), "snapshot",
                  snapshot_to_json(report->snapshot));
    FILE *out = open_output(options, stdout);
    fputs(json_line(json, JSON_COMPACT), out);
    return close_output(options, out);
}

static void tell_contents(const struct options *options, struct redaction sent)
{
    const struct snapshot *snapshot = sent.snapshot;
    string_list variables = {0};
    EACH (group, snapshot->groups)
        EACH (variable, group->variables)
            add_unique(&variables, variable->name);
    if (snapshot->recency)
        tell_user(format("this is the latest run: %s", latest_run_text(snapshot)));
    if (untraced_caller_of(snapshot))
        tell_user(format("for the process that you are in, use: cudatrace bundle --pid %ld",
                         untraced_caller_of(snapshot)));
    tell_user(format(
        "included: the verdict; %zu libraries, with their paths, versions, owners and searches",
        distinct_libraries(snapshot).count));
    tell_user("included: the program and script name; the system, processor, compilers, driver, "
              "GPUs and GPU packages");
    tell_user(format("included: these variables: %s", join(variables, " ")));
    if (snapshot->history)
        tell_user("included: the packages, variables, driver and libraries that changed lately");
    if (snapshot->search)
        tell_user("included: what fix --search tried");
    tell_user(format(
        "left out: all other variables, the program's arguments%s",
        options->keeps_names
            ? ". NOT redacted: home, user and host names are as they were"
            : ", GPU UUIDs and credentials in URLs; home, user and host names are replaced"));
    if (ANY(group, snapshot->groups, group->is_excerpt))
        tell_user("of the program's error output, only the lines that the findings rest on are "
                  "included, and the type of any other error");
    EACH (name, sent.spared_names)
        tell_user(
            format("the name %s stays in paths, because the diagnosis depends on that word", name));
    if (snapshot->log)
        tell_user(format("the log is %s: read it before you send it",
                         options->keeps_names ? "attached as it is"
                                              : "scrubbed, but that is best effort"));
    tell_user("nothing was sent anywhere");
}

int bundle_command(const struct options *options)
{
    const struct snapshot *snapshot = snapshot_asked_for(new_pipeline(PROOF_RESOLVED), options);
    struct redaction sent = for_sending(snapshot, options->keeps_names);
    sent.snapshot->recency = snapshot->recency;
    struct report *report = report_on(sent.snapshot);
    report->is_for_ticket = true;
    bool is_json = !options->has_format || options->format == FORMAT_JSON;
    if (!(is_json ? write_bundle(options, report) : write_report(options, report, stdout)))
        return 2;
    tell_contents(options, sent);
    return 0;
}
