#include "search/run_once.h"

#include "diagnose/diagnose.h"
#include "fix/plan.h"
#include "prove/prove.h"
#include "render/wrap.h"
#include "trace/store.h"

#include <unistd.h>

void tell(const struct runner *runner, const char *text)
{
    if (!runner->clone_run.is_quiet)
        tell_user(text);
}

struct run run_once(struct runner *runner, variable_list changes, bool in_clone, double seconds)
{
    struct clone_run *clone_run = &runner->clone_run;
    struct launch request = {runner->command,
                             changes,
                             clone_run->is_quiet || seconds > 0,
                             .typed = clone_run->typed,
                             .seconds_in_background = seconds,
                             .backtrace = runner->backtrace};
    struct run run = {0};
    if (in_clone && (run.trouble = move_to_clone(clone_run, &request)))
        return run;
    if (runner->runs++ && runner->input_position >= 0)
        lseek(STDIN_FILENO, runner->input_position, SEEK_SET);
    if (runner->last_output)
        fclose(runner->last_output);
    request.background_output = runner->last_output = seconds > 0 ? tmpfile() : NULL;
    run.result = launch(request);
    clone_run->was_interrupted |= run.result.was_interrupted;
    run.snapshot = runner->collect(run.result.trace_path, runner->runs == 1);
    /* `report` and `bundle` must go on showing the run and the environment that the user has. */
    if (run.result.trace_path && (in_clone || seconds > 0))
        remove_run(run.result.trace_path);
    if (in_clone && run.snapshot) {
        if (!ran_in_clone(clone_run, run.snapshot))
            run.trouble =
                "the command chose the real environment over the clone; name its python directly";
        run.snapshot = as_if_real(clone_run, run.snapshot);
    }
    if (run.snapshot)
        run.findings = plan_fixes(diagnose(run.snapshot));
    return run;
}

void leave_clone(const struct runner *runner, fix_list fixes)
{
    remove_clone();
    EACH (fix, runner->clone_run.group ? fixes : (fix_list){0})
        make_links(new_root(NULL), fix);
}

void show_last_output(const struct runner *runner)
{
    char chunk[1 << 16];
    if (!runner->last_output || fseek(runner->last_output, 0, SEEK_SET) != 0)
        return;
    for (size_t got; (got = fread(chunk, 1, sizeof chunk, runner->last_output));)
        fwrite(chunk, 1, got, stdout);
    fflush(stdout);
}
