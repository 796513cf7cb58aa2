#include "system/probe/run_compilers.h"

#include "base/child.h"
#include "base/pattern.h"
#include "base/progress.h"
#include "knowledge/libraries.h"
#include "knowledge/variables.h"
#include "system/find_compilers.h"
#include "system/packages/file_lists.h"
#include "system/probe/probe.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#define VERSION_SECONDS 5
#define BUILD_SECONDS 60

/* What Triton's launcher needs: Python's header, and a link to the driver. */
#define HELPER_SOURCE                                                                              \
    "#include <Python.h>\n"                                                                        \
    "int cuDriverGetVersion(int *);\n"                                                             \
    "static struct PyModuleDef module = {PyModuleDef_HEAD_INIT, \"helper\"};\n"                    \
    "PyMODINIT_FUNC PyInit_helper(void)\n"                                                         \
    "{ int version; cuDriverGetVersion(&version); return PyModule_Create(&module); }\n"

struct workplace {
    struct root *root;
    const struct process_group *group; /* with the changes */
    const char *directory;
};

static struct child_result run_in(const struct process_group *group, string_list arguments,
                                  double seconds)
{
    return run_child(arguments, probe_environment(group, variables_with(ROLE_COMPILE)),
                     group->directory, probe_time_limit(seconds));
}

struct child start_asking_version(const struct process_group *group, const struct library *tool)
{
    string_list arguments = LIST_OF(string_list, tool->path);
    PUSH(arguments, "--version");
    return start_child(arguments, probe_environment(group, variables_with(ROLE_COMPILE)),
                       group->directory, NULL);
}

const char *finish_asking_version(struct child child)
{
    return first_capture(finish_child(child, probe_time_limit(VERSION_SECONDS)).output,
                         "(release [\\d.]+, V|release (?![\\d.]+, V)|\\) |clang "
                         "version )(?<version>\\d+(\\.\\d+)+)",
                         "version");
}

void probe_tool_versions(struct root *root, const struct process_group *group, library_list tools)
{
    EACH (tool, tools) {
        const struct tool_kind *kind = tool_kind_of(tool->path);
        if (!kind || tool->version || tool->is_replaceable ||
            !matches_any(kind->name, "gcc g++ nvcc ptxas"))
            continue;
        if (!map_get(&root->probe_answers, tool->path))
            map_put(&root->probe_answers, tool->path,
                    or_else(finish_asking_version(start_asking_version(group, tool)), ""));
        const char *answer = map_get(&root->probe_answers, tool->path);
        tool->version = *answer ? answer : NULL;
    }
}

/* NULL if it succeeded, or else the line that says why not. */
static const char *why_it_failed(const struct workplace *place, string_list arguments)
{
    struct child_result result = run_in(place->group, arguments, BUILD_SECONDS);
    if (!result.status && !result.timed_out)
        return NULL;
    const char *line = first_capture(
        result.output, "(?im)^(?<line>.*(error|fatal|cannot|not found|no such).*)", "line");
    return line ? replace_all(line, format("%s/", place->directory), "")
                : format("%s %s", base_name(arguments.items[0]),
                         result.timed_out ? "hung, and was stopped" : "failed");
}

static const char *compile(const struct workplace *place, const char *tool, const char *source,
                           string_list options)
{
    const struct process_group *group = place->group;
    const struct tool_kind *kind = tool_kind_of(tool);
    const char *compiler = pick_tool(place->root, kind, group->variables, group->directory),
               *named = kind->variable ? variable_of(group->variables, kind->variable) : NULL,
               *extension = is_cuda_tool(tool)   ? "cu"
                            : equal(tool, "g++") ? "cpp"
                                                 : "c",
               *path = format("%s/helper.%s", place->directory, extension);
    if (!compiler)
        return named ? format("%s names %s, which does not exist", kind->variable, named)
                     : format("no %s is on PATH", kind->title);
    FILE *out = fopen(path, "wxe");
    if (!out || (fputs(source, out) < 0) + (fclose(out) != 0))
        return format("cannot write %s: %s", path, strerror(errno));
    string_list arguments = split(contains(compiler, " ") ? NULL : named, " ");
    if (!arguments.count)
        PUSH(arguments, compiler);
    arguments.items[0] = compiler;
    PUSH(arguments, path);
    PUSH(arguments,
         format(is_cuda_tool(tool) ? "-o=%s/helper.o" : "-o%s/helper.so", place->directory));
    EACH (option, options)
        PUSH(arguments, option);
    return why_it_failed(place, arguments);
}

/* `directory` stays NULL if none can be made. */
static struct workplace open_workplace(struct root *root, const struct process_group *group,
                                       variable_list changes)
{
    struct process_group *changed = arena_copy(group, sizeof *group);
    changed->variables = with_changes(latest_variables(group), changes);
    const char *temporary = getenv("TMPDIR");
    return (struct workplace){
        root, changed,
        mkdtemp(format("%s/cudatrace-build-XXXXXX", temporary && *temporary ? temporary : "/tmp"))};
}

static void close_workplace(const struct workplace *place)
{
    string_list files = find_paths(place->root, place->directory, "*");
    EACH (file, files)
        unlink(file);
    rmdir(place->directory);
}

static string_list options_for(const struct workplace *place, const struct test_build *build)
{
    const char *host = variable_of(place->group->variables, "CC");
    if (!is_cuda_tool(build->tool))
        return split(
            format("-shared -fPIC%s",
                   if_known(" -l",
                            build->library ? after(library_stem(build->library), "lib") : NULL,
                            "")),
            " ");
    string_list options = LIST_OF(string_list, "-c");
    if (build->target)
        PUSH(options, format("-arch=sm_%s", build->target));
    bool has_own_host =
        contains(variable_of(place->group->variables, "NVCC_PREPEND_FLAGS"), "-ccbin");
    if (host && !contains(host, " ") && !has_own_host) /* as PyTorch does */
        PUSH(options, format("-ccbin=%s", host));
    return options;
}

const char *probe_build(struct root *root, const struct process_group *group, variable_list changes,
                        const struct test_build *build)
{
    struct workplace place = open_workplace(root, group, changes);
    if (!place.directory)
        return format("cannot make a temporary directory: %s", strerror(errno));
    progress("trying a build");
    const char *source = format("%s%svoid nothing(void) {}\n",
                                if_known("#include <", build->header, ">\n"),
                                is_cuda_tool(build->tool) ? "__global__ " : ""),
               *error = compile(&place, build->tool, source, options_for(&place, build));
    close_workplace(&place);
    return error;
}

static const char *build_and_load(const struct workplace *place, const char *interpreter,
                                  const char *header, const char *driver)
{
    string_list options = split("-shared -fPIC", " "), loading = LIST_OF(string_list, interpreter);
    PUSH(options, format("-I%s", directory_of(header)));
    PUSH(options, driver);
    PUSH(options, format("-Wl,-rpath,%s", directory_of(driver)));
    const char *words[] = {"-I", "-S", "-c", "import sys; sys.path = sys.argv[1:]; import helper",
                           place->directory};
    EACH_ROW (word, words)
        PUSH(loading, *word);
    const char *error = compile(place, "gcc", HELPER_SOURCE, options);
    return error ? error : why_it_failed(place, loading);
}

static const char *compiling_package(struct root *root, const struct python_environment *python)
{
    EACH (site, python->sites)
        EACH (package, pip_index(root, site)->packages)
            if (compiles_at_run_time(package->name))
                return package->name;
    return NULL;
}

void probe_toolchain(struct root *root, struct process_group *group,
                     const struct python_environment *python, bool is_needed)
{
    const char *header = python_header_path(root, python),
               *package = header ? compiling_package(root, python) : NULL;
    const struct library *driver = driver_in_use(group);
    if (!package)
        return;
    struct verification_step *step =
        PUSH(group->verification, NEW(struct verification_step, .kind = VERIFY_TOOLCHAIN));
    double started = monotonic_seconds();
    struct workplace place =
        driver ? open_workplace(root, group, (variable_list){0}) : (struct workplace){0};
    if (!place.directory) {
        step->detail =
            driver ? "no temporary directory can be made" : "no driver was loaded, to link to";
        return;
    }
    progress("trying a build");
    const char *error = build_and_load(&place, python->interpreter, header, driver->path);
    close_workplace(&place);
    step->microseconds = (long)((monotonic_seconds() - started) * 1e6);
    if (!error) {
        step->status = STEP_PASSED;
        step->detail =
            format("built a C helper against Python %s and libcuda with %s, and loaded it",
                   python->version,
                   pick_tool(root, tool_kind_of("gcc"), place.group->variables, group->directory));
    } else if (is_needed) {
        step->status = STEP_FAILED;
        step->detail = error;
    } else {
        step->detail = format("nothing here was seen to need it, but %s could not compile: %s",
                              package, error);
    }
}
