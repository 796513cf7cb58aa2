#include "system/probe/run_compilers.h"

#include "base/pattern.h"
#include "base/progress.h"
#include "knowledge/variables.h"
#include "system/find_compilers.h"
#include "system/packages/file_lists.h"
#include "system/probe/probe.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#define VERSION_SECONDS 5
#define BUILD_SECONDS 60
#define VERSION_PATTERN                                                                            \
    "(release [\\d.]+, V|release (?![\\d.]+, V)|\\) |clang version )(?<version>\\d+(\\.\\d+)+)"

/* A Python extension like Triton's launcher, which needs Python.h and links to the driver. */
#define HELPER_SOURCE                                                                              \
    "#include <Python.h>\n"                                                                        \
    "int cuDriverGetVersion(int *);\n"                                                             \
    "static struct PyModuleDef module = {PyModuleDef_HEAD_INIT, \"helper\"};\n"                    \
    "PyMODINIT_FUNC PyInit_helper(void)\n"                                                         \
    "{ int version; cuDriverGetVersion(&version); return PyModule_Create(&module); }\n"

struct build_area {
    struct root *root;
    const struct process_group *group; /* with the variables to try */
    const char *directory;
};

struct child start_asking_version(struct root *root, const struct process_group *group,
                                  const char *tool)
{
    return CACHED(&root->tool_children, tool,
                  start_child(STRING_LIST(tool, "--version"),
                              probe_environment(group, variables_with(ROLE_COMPILE)),
                              group->directory, NULL));
}

const char *ask_version(struct root *root, const struct process_group *group, const char *tool)
{
    struct child child = start_asking_version(root, group, tool);
    const char *output = CACHED(&root->tool_outputs, tool,
                                finish_child(child, probe_time_limit(VERSION_SECONDS)).output);
    return first_capture(output, VERSION_PATTERN, "version");
}

void probe_tool_versions(struct root *root, const struct process_group *group, library_list tools)
{
    EACH (tool, tools) {
        const struct tool_kind *kind = tool_kind_of(tool->path);
        if (kind && !tool->version && !tool->is_replaceable &&
            matches_any(kind->name, "gcc g++ nvcc ptxas"))
            tool->version = ask_version(root, group, tool->path);
    }
}

/* Runs the command. Returns NULL if it succeeds, and otherwise its first line of error. */
static const char *run_for_error(const struct build_area *area, string_list arguments)
{
    struct child_result result =
        run_child(arguments, probe_environment(area->group, variables_with(ROLE_COMPILE)),
                  area->group->directory, probe_time_limit(BUILD_SECONDS));
    if (!result.status && !result.timed_out)
        return NULL;
    const char *line = first_capture(
        result.output, "(?im)^(?<line>.*(error|fatal|cannot|not found|no such).*)", "line");
    return line ? replace_all(line, format("%s/", area->directory), "")
                : format("%s %s", base_name(arguments.items[0]),
                         result.timed_out ? "hung, and was stopped" : "failed");
}

/* Writes the source to a file, and builds helper.so, or with nvcc helper.o. Returns NULL if that
 * works, and otherwise the reason. */
static const char *compile(const struct build_area *area, const char *tool, const char *source,
                           string_list options)
{
    const struct process_group *group = area->group;
    const struct tool_kind *kind = tool_kind_of(tool);
    const char *compiler = pick_tool(area->root, kind, group->variables, group->directory),
               *named = variable_of(group->variables, kind->variable),
               *host_extension = equal(tool, "g++") ? "cpp" : "c",
               *path = format("%s/helper.%s", area->directory,
                              is_cuda_tool(tool) ? "cu" : host_extension);
    if (!compiler)
        return named ? format("%s names %s, which does not exist", kind->variable, named)
                     : format("no %s is on PATH", kind->title);
    FILE *out = fopen(path, "wxe");
    bool is_written = out && fputs(source, out) >= 0;
    if (!out || fclose(out) != 0 || !is_written)
        return format("cannot write %s: %s", path, strerror(errno));
    /* A variable such as CC may have options after the program. */
    string_list arguments = split(contains(compiler, " ") ? NULL : named, " ");
    if (!arguments.count)
        PUSH(arguments, compiler);
    arguments.items[0] = compiler;
    PUSH(arguments, path);
    PUSH(arguments,
         format(is_cuda_tool(tool) ? "-o=%s/helper.o" : "-o%s/helper.so", area->directory));
    PUSH_ALL(arguments, options);
    return run_for_error(area, arguments);
}

/* The result's `directory` is NULL if none can be made. */
static struct build_area create_build_area(struct root *root, const struct process_group *group,
                                           variable_list changes)
{
    struct process_group *changed = arena_copy(group, sizeof *group);
    changed->variables = with_changes(latest_variables(group), changes);
    const char *temporary = getenv("TMPDIR");
    char *name = format("%s/cudatrace-build-XXXXXX", temporary && *temporary ? temporary : "/tmp");
    return (struct build_area){root, changed, mkdtemp(name)};
}

static void remove_build_area(const struct build_area *area)
{
    EACH (file, find_paths(area->root, area->directory, "*"))
        unlink(file);
    rmdir(area->directory);
}

static string_list options_for(const struct build_area *area, const struct test_build *build)
{
    const char *host = variable_of(area->group->variables, "CC");
    if (!is_cuda_tool(build->tool)) {
        const char *library = build->library ? after(library_stem(build->library), "lib") : NULL;
        return split(format("-shared -fPIC%s", if_known(" -l", library, "")), " ");
    }
    string_list options = STRING_LIST("-c");
    if (build->target)
        PUSH(options, format("-arch=sm_%s", build->target));
    bool has_own_host =
        contains(variable_of(area->group->variables, "NVCC_PREPEND_FLAGS"), "-ccbin");
    if (host && !contains(host, " ") && !has_own_host) /* PyTorch passes CC to nvcc in this way */
        PUSH(options, format("-ccbin=%s", host));
    return options;
}

const char *probe_build(struct root *root, const struct process_group *group, variable_list changes,
                        const struct test_build *build)
{
    struct build_area area = create_build_area(root, group, changes);
    if (!area.directory)
        return format("cannot make a temporary directory: %s", strerror(errno));
    progress("trying a build");
    const char *source = format("%s%svoid nothing(void) {}\n",
                                if_known("#include <", build->header, ">\n"),
                                is_cuda_tool(build->tool) ? "__global__ " : ""),
               *error = compile(&area, build->tool, source, options_for(&area, build));
    remove_build_area(&area);
    return error;
}

static const char *build_and_load(const struct build_area *area, const char *interpreter,
                                  const char *header, const char *driver)
{
    string_list options = STRING_LIST("-shared", "-fPIC", format("-I%s", directory_of(header)),
                                      driver, format("-Wl,-rpath,%s", directory_of(driver)));
    string_list loading =
        STRING_LIST(interpreter, "-I", "-S", "-c",
                    "import sys; sys.path = sys.argv[1:]; import helper", area->directory);
    const char *error = compile(area, "gcc", HELPER_SOURCE, options);
    return error ? error : run_for_error(area, loading);
}

static const char *package_that_compiles(struct root *root, const struct python_environment *python)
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
               *package = header ? package_that_compiles(root, python) : NULL;
    const struct library *driver = driver_in_use(group);
    if (!package)
        return;
    struct verification_step *step =
        PUSH(group->verification, NEW(struct verification_step, .kind = VERIFY_TOOLCHAIN));
    double started = monotonic_seconds();
    struct build_area area =
        driver ? create_build_area(root, group, (variable_list){0}) : (struct build_area){0};
    if (!area.directory) {
        step->detail = driver ? "no temporary directory can be made"
                              : "no driver was loaded for a build to link to";
        return;
    }
    progress("trying a build");
    const char *error = build_and_load(&area, python->interpreter, header, driver->path);
    remove_build_area(&area);
    step->microseconds = (long)((monotonic_seconds() - started) * 1e6);
    if (!error) {
        step->status = STEP_PASSED;
        step->detail =
            format("built a C helper against Python %s and libcuda with %s, and loaded it",
                   python->version,
                   pick_tool(root, tool_kind_of("gcc"), area.group->variables, group->directory));
    } else if (is_needed) {
        step->status = STEP_FAILED;
        step->detail = error;
    } else {
        step->detail =
            format("no use of a compiler was seen, but %s could not compile: %s", package, error);
    }
}
