/* Loads files in a probe, in the order in which a program did. */
#include "system/probe/probe.h"

#include "base/progress.h"
#include "model/schema.h"
#include "system/probe/start.h"

#include <dlfcn.h>
#include <math.h>

#define PYTHON_NAMES                                                                               \
    "python python[23] python[23].[0-9] python[23].[0-9][0-9] python[23].[0-9]*[mt]"
#define CRASH_SECONDS 15 /* for each load */

/* The load verb, in Python: an extension needs the interpreter's symbols and its RPATH. 2 is
 * RTLD_NOW, 256 is RTLD_GLOBAL, and 3 is the descriptor for replies. */
#define PYTHON_LOADER                                                                              \
    "import sys; sys.path = [p for p in sys.path if p]\n"                                          \
    "import _ctypes, os\n"                                                                         \
    "for path in sys.argv[1:]:\n"                                                                  \
    "    os.write(3, b'loading\\n')\n"                                                             \
    "    try: _ctypes.dlopen(path[1:], 2 | (256 if path[0] == '+' else 0))\n"                      \
    "    except OSError as error: os.write(3, ('error\\t%r\\n' % str(error)).encode('ascii', "     \
    "'replace'))\n"                                                                                \
    "    else: os.write(3, b'loaded\\n')\n"                                                        \
    "os._exit(0)\n"

const char *probe_load_argument(const struct process_group *group, const struct request *request)
{
    bool is_startup_need = request->kind == REQUEST_NEEDED && equal(request->by, group->program);
    if (!request->path || (request->kind != REQUEST_DLOPEN && !is_startup_need))
        return NULL;
    return format("%c%s", is_startup_need || (request->dlopen_flags & RTLD_GLOBAL) ? '+' : '-',
                  request->path);
}

static string_list load_command(const struct process_group *group, string_list paths)
{
    string_list arguments = probe_command("load");
    if (matches_any(base_name(group->program), PYTHON_NAMES))
        arguments = STRING_LIST(group->program, "-S", "-E", "-c", PYTHON_LOADER);
    PUSH_ALL(arguments, paths);
    return arguments;
}

const char *probe_load(const struct process_group *group, string_list paths)
{
    progress("trying a fix");
    struct child_result result =
        finish_child(start_probe(group, load_command(group, paths)), probe_time_limit(INFINITY));
    string_list lines = split(result.messages, "\n");
    /* Each load has two lines. */
    const char *last = lines.count > 2 * paths.count ? lines.items[2 * paths.count - 1] : NULL;
    return equal(last, "loaded") ? NULL : or_else(after(last, "error\t"), how_it_died(result));
}

struct load_trial *probe_load_for_crash(const struct process_group *group, string_list paths)
{
    string_list arguments = probe_command("backtrace");
    PUSH_ALL(arguments, load_command(group, paths));
    progress("replaying the crash");
    struct load_trial *trial = NEW(struct load_trial, .signal = 0);
    size_t begun = 0;
    EACH (
        line,
        split(finish_child(start_probe(group, arguments), probe_time_limit(CRASH_SECONDS)).messages,
              "\n")) {
        if (equal(line, "loading") && begun < paths.count) {
            trial->last_begun = paths.items[begun++] + 1;
        } else if (equal(line, "loaded") && begun) {
            PUSH(trial->loaded, trial->last_begun);
        } else if (starts_with(line, "signal\t")) {
            trial->signal = leading_number(after(line, "\t"));
        } else if (starts_with(line, "stack\t")) {
            json_t *json = json_loads(after(line, "\t"), 0, NULL);
            const struct thread_stack *stack = thread_from_json(json);
            trial->frames = stack ? stack->frames : trial->frames;
            json_decref(json);
        }
    }
    return trial;
}
