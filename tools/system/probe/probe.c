#include "system/probe/probe.h"

#include "base/child.h"
#include "base/map.h"
#include "base/progress.h"
#include "knowledge/libraries.h"
#include "knowledge/releases.h"
#include "knowledge/variables.h"
#include "model/names.h"
#include "system/probe/steps.h"

#include <stdlib.h>
#include <sys/wait.h>

#define GLIBC_LIBRARIES "libc libm libdl librt libpthread libutil libresolv ld-linux*"
#define QUICK_QUESTION_SECONDS 10

/* Python extensions need the interpreter's symbols, and its RPATH. */
#define PYTHON_LOADER                                                                              \
    "import _ctypes, os, sys\n"                                                                    \
    "for path in sys.argv[1:-1]:\n"                                                                \
    "    try: _ctypes.dlopen(path[1:], 2 | (256 if path[0] == '+' else 0))\n"                      \
    "    except OSError: pass\n"                                                                   \
    "try: _ctypes.dlopen(sys.argv[-1][1:], 2)\n"                                                   \
    "except OSError as error: os.write(3, ('error\\t%r\\n' % str(error)).encode('ascii', "         \
    "'replace'))\n"                                                                                \
    "else: os.write(3, b'loaded\\n')\n"                                                            \
    "os._exit(0)\n"

static double patience = 60;

void probe_set_time_limit(double seconds)
{
    patience = seconds;
}

double probe_time_limit(double most)
{
    int chosen = leading_number(getenv("CUDATRACE_PROBE_SECONDS"));
    return chosen ? chosen : most < patience ? most : patience;
}

string_list probe_environment(const struct process_group *group, const char *more_names)
{
    const char *restored =
        format("%s%s", variables_with(ROLE_PROBE), if_known(" ", more_names, ""));
    string_list environment =
        environment_without(format("LD_* CUDATRACE_RUN CUBLAS_WORKSPACE_CONFIG %s", restored));
    variable_list variables = group->variables;
    EACH (later, group->later_variables)
        if (equal(later->name, "CUDA_VISIBLE_DEVICES"))
            set_variable(&variables, later->name, later->value);
    if (driver_init(group))
        set_variable(&variables, "CUDA_VISIBLE_DEVICES", driver_init(group)->visible_devices);
    EACH (variable, variables)
        if (variable->value && matches_any(variable->name, restored))
            PUSH(environment, format("%s=%s", variable->name, variable->value));
    PUSH(environment, "CUBLAS_WORKSPACE_CONFIG=:16:8"); /* the default is tens of megabytes */
    return environment;
}

static string_list probe_command(const char *verb)
{
    string_list arguments = {0};
    PUSH(arguments, own_executable());
    PUSH(arguments, PROBE_FLAG);
    PUSH(arguments, verb);
    return arguments;
}

static struct child start_probe(const struct process_group *group, string_list arguments)
{
    return start_child(arguments, probe_environment(group, NULL), group->directory, group->run_as);
}

/* Dependencies first and by path, so that the child's own search cannot pick other copies. */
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

static const char *how_it_died(struct child_result result)
{
    string_list lines = split(result.output, "\n"), last = {0};
    for (size_t i = lines.count > 4 ? lines.count - 4 : 0; i < lines.count; i++)
        if (*lines.items[i])
            PUSH(last, lines.items[i]);
    const char *how = result.timed_out ? "it hung, and was stopped"
                      : WIFSIGNALED(result.status)
                          ? format("it crashed: %s", strsignal(WTERMSIG(result.status)))
                          : format("it exited with status %d", WEXITSTATUS(result.status));
    return last.count ? format("%s, after printing: %s", how, join(last, " ")) : how;
}

void probe_versions(struct root *root, struct process_group *group)
{
    EACH (library, group->libraries) {
        bool is_driver = is_driver_library(library->name);
        if ((is_driver ? library->driver_release : library->version) || library->is_stub ||
            library->has_changed || !has_version_call(library->name))
            continue;
        string_list arguments = probe_command("version");
        add_library(&arguments, group, library, "subject");
        if (!map_get(&root->probe_answers, library->path))
            map_put(&root->probe_answers, library->path,
                    finish_child(start_probe(group, arguments),
                                 probe_time_limit(QUICK_QUESTION_SECONDS))
                        .messages);
        *(is_driver ? &library->driver_release : &library->version) =
            version_fields(after(map_get(&root->probe_answers, library->path), "version\t"), 4);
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

/* The same question is put only once. */
static string_list ask_driver(struct root *root, const struct process_group *group,
                              string_list arguments)
{
    string_list environment = probe_environment(group, NULL);
    const char *key = format("%s\n%s", join(arguments, "\n"), join(environment, "\n"));
    progress("asking the driver");
    if (!map_get(&root->probe_answers, key))
        map_put(&root->probe_answers, key,
                finish_child(start_probe(group, arguments), probe_time_limit(patience)).messages);
    return split(map_get(&root->probe_answers, key), "\n");
}

struct driver_answer *probe_driver(struct root *root, const struct process_group *group)
{
    string_list arguments = probe_command("driver");
    add_library(&arguments, group, driver_in_use(group), "driver");
    struct driver_answer *answer = NULL;
    string_list lines = ask_driver(root, group, arguments);
    EACH (line, lines)
        read_driver_message(&answer, split(line, "\t"));
    return answer;
}

static gpu_use_list read_gpu_use(string_list lines)
{
    gpu_use_list uses = {0};
    EACH (line, lines) {
        string_list fields = split(line, "\t");
        long numbers[6] = {0};
        for (size_t i = 1; i < fields.count && i < COUNT(numbers); i++)
            numbers[i] = leading_number(fields.items[i]);
        if (starts_with(line, "use\t"))
            PUSH(uses, NEW(struct gpu_use, numbers[1], numbers[2], numbers[3], numbers[4],
                           .compute_mode = numbers[5]));
        else if (starts_with(line, "model\t") && uses.count && fields.count == 3)
            uses.items[uses.count - 1]->model = NEW(struct gpu, fields.items[2], numbers[1]);
        else if (starts_with(line, "holder\t") && uses.count)
            PUSH(uses.items[uses.count - 1]->processes,
                 NEW(struct gpu_process, numbers[1], numbers[2],
                     until(read_text(&this_machine, format("/proc/%ld/comm", numbers[1])), "\n")));
    }
    return uses;
}

gpu_use_list probe_gpu_use(struct root *root, const struct process_group *group)
{
    return read_gpu_use(ask_driver(root, group, probe_command("gpu-use")));
}

struct listing {
    struct child child;
    const char *answer;
};

static struct listing *listing_for(struct root *root, const struct process_group *group)
{
    const char *key = format("list\n%s", join(probe_environment(group, NULL), "\n"));
    if (!map_get(&root->probe_answers, key))
        map_put(&root->probe_answers, key,
                NEW(struct listing, .child = start_probe(group, probe_command("gpu-list"))));
    return map_get(&root->probe_answers, key);
}

void probe_start_gpu_list(struct root *root, const struct process_group *group)
{
    listing_for(root, group);
}

gpu_use_list probe_gpu_list(struct root *root, const struct process_group *group)
{
    struct listing *listing = listing_for(root, group);
    if (!listing->answer)
        listing->answer =
            finish_child(listing->child, probe_time_limit(QUICK_QUESTION_SECONDS)).messages;
    return read_gpu_use(split(listing->answer, "\n"));
}

/* Returns the step that was begun and not ended, if there is one. */
static struct verification_step *read_steps(struct process_group *group, const char *messages)
{
    struct verification_step *open = NULL;
    string_list lines = split(messages, "\n");
    EACH (line, lines) {
        string_list fields = split(line, "\t");
        read_driver_message(&group->driver, fields);
        if (fields.count == 4 && equal(fields.items[0], "begin")) {
            open = PUSH(group->verification,
                        NEW(struct verification_step,
                            value_of_name(verification_names, fields.items[1]),
                            .status = STEP_FAILED, .gpu = leading_number(fields.items[2]),
                            .library = *fields.items[3] ? fields.items[3] : NULL));
        } else if (fields.count == 5 && equal(fields.items[0], "end") && open) {
            open->status = (enum step_status)(leading_number(fields.items[1]) % (STEP_FAILED + 1));
            open->error = leading_number(fields.items[2]);
            open->microseconds = leading_number(fields.items[3]);
            open->detail = fields.items[4];
            open = NULL;
        }
    }
    return open;
}

static string_list verification_plan(const struct process_group *group)
{
    string_list plan = {0};
    add_library(&plan, group, driver_in_use(group), "driver");
    for (const struct step_kind *kind = step_kinds; kind->name; kind++) {
        const struct library *subject = kind->subject ? loaded_library(group, kind->subject) : NULL;
        EACH (library, group->libraries)
            if (subject && matches_any(library_stem(library->name), kind->companions))
                add_library(&plan, group, library, "needs");
        add_library(&plan, group, subject, kind->name);
    }
    return plan;
}

void probe_verify(struct process_group *group, bool spares_exclusive_gpus)
{
    string_list plan = verification_plan(group), failed = {0};
    group->verification.count = 0;
    progress("verifying on the GPU");
    /* After a crash a new child takes up the steps that are left. */
    for (size_t done = 0;; done = group->verification.count) {
        string_list arguments = probe_command(spares_exclusive_gpus ? "verify-shared" : "verify");
        PUSH(arguments, format("done=%zu", done));
        EACH (entry, failed)
            PUSH(arguments, entry);
        EACH (entry, plan)
            PUSH(arguments, entry);
        double started = monotonic_seconds();
        struct child_result result =
            finish_child(start_probe(group, arguments), probe_time_limit(patience));
        struct verification_step *open = read_steps(group, result.messages);
        if (contains(result.messages, "finished\n") && !open)
            return;
        if (!open)
            open = PUSH(group->verification,
                        NEW(struct verification_step, done ? VERIFY_CONTEXT : VERIFY_DRIVER,
                            .status = STEP_FAILED));
        open->detail = how_it_died(result);
        open->microseconds = (long)((monotonic_seconds() - started) * 1e6);
        if (!contains(result.messages, "begin\t"))
            return;
        PUSH(failed, format("crashed=%s %ld", verification_names[open->kind], open->gpu));
    }
}

const char *probe_load(const struct process_group *group, string_list paths)
{
    string_list arguments = probe_command("load");
    if (matches_any(
            base_name(group->program),
            "python python[23] python[23].[0-9] python[23].[0-9][0-9] python[23].[0-9]*[mt]")) {
        arguments = (string_list){0};
        const char *words[] = {group->program, "-S", "-E", "-c",
                               "import sys; sys.path = [p for p in sys.path if p]\n" PYTHON_LOADER};
        EACH_ROW (word, words)
            PUSH(arguments, *word);
    }
    EACH (path, paths)
        PUSH(arguments, path);
    progress("trying a fix");
    struct child_result result =
        finish_child(start_probe(group, arguments), probe_time_limit(patience));
    if (contains(result.messages, "loaded\n"))
        return NULL;
    return or_else(until(after(result.messages, "error\t"), "\n"), how_it_died(result));
}
