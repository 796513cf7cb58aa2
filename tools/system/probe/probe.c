#include "system/probe/probe.h"

#include "base/progress.h"
#include "knowledge/libraries.h"
#include "knowledge/releases.h"
#include "knowledge/variables.h"
#include "model/names.h"
#include "system/live_process.h"
#include "system/probe/start.h"
#include "system/probe/steps.h"

#include <stdlib.h>
#include <sys/wait.h>

#define GLIBC_LIBRARIES "libc libm libdl librt libpthread libutil libresolv ld-linux*"
#define QUICK_QUESTION_SECONDS 10

static double step_seconds = 60;

void probe_set_time_limit(double seconds)
{
    step_seconds = seconds;
}

double probe_time_limit(double most)
{
    int chosen = leading_number(getenv("CUDATRACE_PROBE_SECONDS"));
    if (chosen)
        return chosen;
    return most < step_seconds ? most : step_seconds;
}

string_list probe_environment(const struct process_group *group, const char *more_names)
{
    const char *from_group =
        format("%s%s", variables_with(ROLE_PROBE), if_known(" ", more_names, ""));
    string_list environment =
        environment_without(format("LD_* CUDATRACE_RUN CUBLAS_WORKSPACE_CONFIG %s", from_group));
    variable_list variables = group->variables;
    EACH (later, group->later_variables)
        if (equal(later->name, "CUDA_VISIBLE_DEVICES"))
            set_variable(&variables, later->name, later->value);
    if (driver_init(group))
        set_variable(&variables, "CUDA_VISIBLE_DEVICES", driver_init(group)->visible_devices);
    EACH (variable, variables)
        if (variable->value && matches_any(variable->name, from_group))
            PUSH(environment, format("%s=%s", variable->name, variable->value));
    PUSH(environment, "CUBLAS_WORKSPACE_CONFIG=:16:8"); /* the default is tens of megabytes */
    return environment;
}

string_list probe_command(const char *verb)
{
    return STRING_LIST(own_executable(), PROBE_FLAG, verb);
}

struct child start_probe(const struct process_group *group, string_list arguments)
{
    return start_child(arguments, probe_environment(group, NULL), group->directory, group->run_as);
}

static struct child_result run_probe(const struct process_group *group, string_list arguments)
{
    return finish_child(start_probe(group, arguments), probe_time_limit(step_seconds));
}

/* Adds LABEL=PATH, after a needs=PATH for each dependency. Those are loaded first and by path, so
 * that the child's own search cannot pick other copies than the program had. */
static void add_with_needs(string_list *arguments, const struct process_group *group,
                           const struct library *library, const char *label, struct map *added)
{
    if (library->has_changed || matches_any(library_stem(library->name), GLIBC_LIBRARIES) ||
        !map_add(added, library->path))
        return;
    EACH (name, library->needs)
        EACH (other, group->libraries)
            if ((equal(other->name, name) || equal(other->soname, name)) && map_add(added, name))
                add_with_needs(arguments, group, other, "needs", added);
    PUSH(*arguments, format("%s=%s", label, library->path));
}

static void add_library(string_list *arguments, const struct process_group *group,
                        const struct library *library, const char *label)
{
    if (library)
        add_with_needs(arguments, group, library, label, &(struct map){0});
}

const char *how_it_died(struct child_result result)
{
    string_list lines = split(result.output, "\n"), last = {0};
    for (size_t i = lines.count > 4 ? lines.count - 4 : 0; i < lines.count; i++)
        if (*lines.items[i])
            PUSH(last, lines.items[i]);
    const char *how = format("it exited with status %d", WEXITSTATUS(result.status));
    if (result.timed_out)
        how = "it hung, and was stopped";
    else if (WIFSIGNALED(result.status))
        how = format("it crashed: %s", strsignal(WTERMSIG(result.status)));
    return last.count ? format("%s, after printing: %s", how, join(last, " ")) : how;
}

struct question {
    struct child child;
    const char *reply; /* the child's lines; NULL until it has finished */
};

/* Starts the child, once for each key. Without a key, once for each command and environment. */
static struct question *ask(struct root *root, const struct process_group *group,
                            string_list arguments, const char *key)
{
    if (!key)
        key = format("%s\n%s", join(arguments, "\n"), join(probe_environment(group, NULL), "\n"));
    return CACHED(&root->probe_answers, key,
                  NEW(struct question, .child = start_probe(group, arguments)));
}

static const char *reply_to(struct question *question, double seconds)
{
    if (!question->reply)
        question->reply = finish_child(question->child, probe_time_limit(seconds)).messages;
    return question->reply;
}

void probe_versions(struct root *root, struct process_group *group)
{
    EACH (library, group->libraries) {
        const char **version =
            is_driver_library(library->name) ? &library->driver_release : &library->version;
        if (*version || library->is_stub || library->has_changed ||
            !has_version_call(library->name))
            continue;
        string_list arguments = probe_command("version");
        add_library(&arguments, group, library, "version");
        const char *reply =
            reply_to(ask(root, group, arguments, library->path), QUICK_QUESTION_SECONDS);
        *version = version_fields(after(reply, "version\t"), 4);
    }
}

static void read_driver_message(struct driver_answer **answer, string_list fields)
{
    if (fields.count == 3 && equal(fields.items[0], "driver"))
        *answer = NEW(struct driver_answer, leading_number(fields.items[1]),
                      .release = release_of_api_version(leading_number(fields.items[2])));
    else if (fields.count == 3 && equal(fields.items[0], "gpu") && *answer)
        PUSH((*answer)->gpus, NEW(struct gpu, fields.items[2], leading_number(fields.items[1])));
}

struct driver_answer *probe_driver(struct root *root, const struct process_group *group)
{
    string_list arguments = probe_command("driver");
    add_library(&arguments, group, driver_in_use(group), "driver");
    struct driver_answer *answer = NULL;
    progress("asking the driver");
    EACH (line, split(reply_to(ask(root, group, arguments, NULL), step_seconds), "\n"))
        read_driver_message(&answer, split(line, "\t"));
    return answer;
}

static gpu_use_list read_gpu_use(struct question *question, double seconds)
{
    gpu_use_list uses = {0};
    EACH (line, split(reply_to(question, seconds), "\n")) {
        string_list fields = split(line, "\t");
        long numbers[7] = {0};
        for (size_t i = 1; i < fields.count && i < COUNT(numbers); i++)
            numbers[i] = leading_number(fields.items[i]);
        if (starts_with(line, "use\t"))
            PUSH(uses, NEW(struct gpu_use, numbers[1], numbers[2], numbers[3], numbers[4],
                           .compute_mode = numbers[5], .uses_mig = numbers[6] != 0));
        else if (starts_with(line, "model\t") && uses.count && fields.count == 3)
            LAST(uses)->model = NEW(struct gpu, fields.items[2], numbers[1]);
        else if (starts_with(line, "process\t") && uses.count)
            PUSH(LAST(uses)->processes,
                 NEW(struct gpu_process, numbers[1], numbers[2], name_of_thread(numbers[1])));
    }
    return uses;
}

gpu_use_list probe_gpu_use(struct root *root, const struct process_group *group)
{
    string_list arguments = probe_command("gpu-use");
    add_library(&arguments, group, driver_in_use(group), "driver");
    progress("asking the driver");
    return read_gpu_use(ask(root, group, arguments, NULL), step_seconds);
}

void probe_start_gpu_list(struct root *root, const struct process_group *group)
{
    ask(root, group, probe_command("gpu-list"), NULL);
}

gpu_use_list probe_gpu_list(struct root *root, const struct process_group *group)
{
    return read_gpu_use(ask(root, group, probe_command("gpu-list"), NULL), QUICK_QUESTION_SECONDS);
}

/* Adds the steps to group->verification. Returns the one that began and did not end, or NULL. */
static struct verification_step *read_steps(struct process_group *group, const char *messages)
{
    struct verification_step *unfinished = NULL;
    EACH (line, split(messages, "\n")) {
        string_list fields = split(line, "\t");
        read_driver_message(&group->driver, fields);
        if (fields.count == 4 && equal(fields.items[0], "begin")) {
            unfinished = PUSH(group->verification,
                              NEW(struct verification_step,
                                  value_of_name(verification_names, fields.items[1]),
                                  .status = STEP_FAILED, .gpu = leading_number(fields.items[2]),
                                  .library = *fields.items[3] ? fields.items[3] : NULL));
        } else if (fields.count == 5 && equal(fields.items[0], "end") && unfinished) {
            unfinished->status =
                (enum step_status)(leading_number(fields.items[1]) % (STEP_FAILED + 1));
            unfinished->error = leading_number(fields.items[2]);
            unfinished->microseconds = leading_number(fields.items[3]);
            unfinished->detail = fields.items[4];
            unfinished = NULL;
        }
    }
    return unfinished;
}

static string_list verification_libraries(const struct process_group *group)
{
    string_list libraries = {0};
    add_library(&libraries, group, driver_in_use(group), "driver");
    for (const struct step_kind *kind = gpu_steps; kind->name; kind++) {
        const struct library *tested = kind->stem ? loaded_library(group, kind->stem) : NULL;
        EACH (library, group->libraries)
            if (tested && matches_any(library_stem(library->name), kind->companions))
                add_library(&libraries, group, library, "needs");
        add_library(&libraries, group, tested, kind->name);
    }
    return libraries;
}

/* If a step crashes or hangs, it is marked as failed, and a new child runs the remaining steps. */
void probe_verify(struct process_group *group, bool spares_exclusive_gpus)
{
    string_list libraries = verification_libraries(group), crashes = {0};
    group->verification.count = 0;
    progress("verifying on the GPU");
    for (size_t done = 0;; done = group->verification.count) {
        string_list arguments = probe_command(spares_exclusive_gpus ? "verify-shared" : "verify");
        PUSH(arguments, format("done=%zu", done));
        PUSH_ALL(arguments, crashes);
        PUSH_ALL(arguments, libraries);
        double started = monotonic_seconds();
        struct child_result result = run_probe(group, arguments);
        struct verification_step *unfinished = read_steps(group, result.messages);
        if (contains(result.messages, "finished\n") && !unfinished)
            return;
        if (!unfinished)
            unfinished = PUSH(group->verification,
                              NEW(struct verification_step, done ? VERIFY_CONTEXT : VERIFY_DRIVER,
                                  .status = STEP_FAILED));
        unfinished->detail = how_it_died(result);
        unfinished->microseconds = (long)((monotonic_seconds() - started) * 1e6);
        if (!contains(result.messages, "begin\t"))
            return;
        PUSH(crashes,
             format("crashed=%s %ld", verification_names[unfinished->kind], unfinished->gpu));
    }
}
