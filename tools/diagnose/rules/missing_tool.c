/* A program or a build could not run a compiler or another tool. For a log, where nothing on disk
 * was examined, the row in knowledge/messages/builds.def gives the finding. */
#include "diagnose/rules.h"

/* The name or path that the program asked for; NULL if any tool of its kind would do. */
static const char *name_sought(const struct symptom *symptom)
{
    return symptom->request->name ? symptom->subject : symptom->path;
}

/* NULL for an unknown tool, and where neither an exec was traced nor the toolchain examined. */
static const struct tool_kind *kind_sought(const struct symptom *symptom)
{
    if (!symptom->group->toolchain && !symptom->request->name)
        return NULL;
    return tool_kind_in_group(symptom->group, or_else(name_sought(symptom), symptom->subject));
}

static bool was_sought_by_path(const struct symptom *symptom)
{
    const char *name = name_sought(symptom);
    return contains(name, "/") &&
           !has_string(split(symptom->request->exec_search_path, ":"), directory_of(name));
}

static void advise_path_of_child(struct finding *finding, const struct library *copy)
{
    advise(finding, NULL,
           "add %s to the PATH that the program gives its child; that is not the PATH it was "
           "started with",
           directory_of(copy->path));
}

static void write_variable_headline(struct finding *finding, const char *variable,
                                    const struct tool_kind *kind)
{
    headline(finding, "%s names %s as the %s, and no such program can be run", variable,
             shell_word(latest_variable_of(finding->group, variable)),
             is_cuda_tool(kind->name) ? "CUDA compiler" : kind->title);
}

static bool lacks_cuda_tool(const struct symptom *symptom)
{
    return kind_sought(symptom) && is_cuda_tool(kind_sought(symptom)->name);
}

static void show_path_and_error(struct finding *finding, const struct symptom *symptom)
{
    const struct request *request = symptom->request;
    const char *path =
        request->name ? request->exec_search_path : variable_of(finding->group->variables, "PATH");
    add_evidence(finding, "PATH", "%s", or_else(path, "unset"));
    if (request->name)
        add_evidence(finding, "error", "%s", or_else(request->error, "unknown"));
}

/* nvcc looks for ptxas and its other tools beside the path that it was started by, so a link to it
 * breaks them. Returns false if that is not what happened. */
static bool explain_linked_nvcc(struct finding *finding, const struct symptom *symptom)
{
    const struct library *link =
        FIND(tool, finding->group->tools, equal(tool->name, "nvcc") && tool->real_path);
    if (!link || equal(kind_sought(symptom)->name, "nvcc"))
        return false;
    finding->culprit = link->path;
    headline(finding, "nvcc was started through a link, and so does not find its own %s",
             kind_sought(symptom)->name);
    show_tool(finding, "ran", link);
    propose_toolkit(
        finding,
        NEW(struct library, "nvcc", link->real_path, .is_replaceable = link->is_replaceable), NULL);
    advise(finding, NULL, "or remove the link, and keep %s on PATH", directory_of(link->real_path));
    return true;
}

/* The fix depends on how the tool was sought: through a variable, by a path, or on PATH. If no copy
 * on disk fits, the fix is to install one. */
static void explain_missing_tool(struct finding *finding, const struct symptom *symptom)
{
    const char *name = kind_sought(symptom)->name, *sought = name_sought(symptom),
               *toolkit = latest_variable_of(finding->group, "CUDA_HOME"),
               *variable = variable_naming_tool(finding->group, sought);
    const struct library *copy = fitting_tool(symptom, name);
    bool was_exec_traced = symptom->request->name, by_path = was_sought_by_path(symptom);
    if (explain_linked_nvcc(finding, symptom))
        return;
    if (variable)
        write_variable_headline(finding, variable, kind_sought(symptom));
    else if (was_exec_traced)
        headline(finding, "the program could not run %s: %s", name,
                 by_path ? format("it is not at %s", sought)
                         : "it is not on the PATH that the process had");
    else
        headline(finding, "a build found no %s", name);
    show_path_and_error(finding, symptom);
    if (by_path || !was_exec_traced)
        add_evidence(finding, "toolkit", "CUDA_HOME is %s", or_else(toolkit, "unset"));
    EACH (other, toolchain_copies(symptom, name))
        add_typed_evidence(finding, EVIDENCE_USABLE_COPY, "found", "%s%s", library_text(other),
                           copy ? "" : ", which is for another CUDA or GPU");
    bool is_from_toolkit = starts_with(sought, or_else(toolkit, "/usr/local/cuda/"));
    bool had_other_path = was_exec_traced && !equal(symptom->request->exec_search_path,
                                                    variable_of(finding->group->variables, "PATH"));
    if (copy && variable)
        propose_for_build(finding, variable, copy->path, copy,
                          format("name %s in %s", copy->path, variable));
    else if (!copy || (matches_any(name, "nvcc ptxas") &&
                       (!was_exec_traced || (by_path && is_from_toolkit))))
        offer_fitting_tool(finding, symptom, name);
    else if (by_path)
        advise(finding, NULL,
               "point the setting that the program builds this path from, such as CUDA_HOME, at %s",
               directory_of(directory_of(copy->path)));
    else if (had_other_path)
        advise_path_of_child(finding, copy);
    else
        propose_appending(finding, "PATH", directory_of(copy->path), copy);
}

/* Host tools are the C and C++ compilers, binutils and ninja. */
static bool lacks_host_tool(const struct symptom *symptom)
{
    return kind_sought(symptom) && !is_cuda_tool(kind_sought(symptom)->name);
}

static bool want_same_tool(const struct symptom *first, const struct symptom *other)
{
    return kind_sought(first) == kind_sought(other);
}

static void advise_host_tool(struct finding *finding, const struct tool_kind *kind,
                             const char *bad_variable)
{
    const struct python_environment *python = finding->group->python;
    if (equal(kind->name, "ninja") && python && python->prefix &&
        python->kind != ENVIRONMENT_SYSTEM) {
        struct fix *fix = pip_fix(STRING_LIST("ninja"));
        string_list entries = variable_entries(finding->group, "PATH");
        if (add_unique(&entries, path_join(python->prefix, "bin")))
            set_variable(&fix->changes, "PATH", join(entries, ":"));
        advise(finding, fix, "install ninja");
        return;
    }
    advise_system_package(finding, kind->debian_package, kind->other_package,
                          format("the system's %s", kind->title));
    if (bad_variable)
        set_variable(&finding->fixes.items[finding->fixes.count - 1]->changes, bad_variable, NULL);
}

/* A copy with one of those names, preferably one that is on PATH (its `entry` is then set). */
static const struct library *copy_named(library_list copies, const char *names)
{
    return FIND(copy, copies, matches_any(copy->name, names) && copy->entry)
               ?: FIND(copy, copies, matches_any(copy->name, names));
}

/* The variable, such as CC, that names a program that cannot be run; or NULL. */
static const char *misleading_variable(const struct symptom *symptom)
{
    const struct tool_kind *kind = kind_sought(symptom);
    const struct library *used = tool_in_use(symptom, kind->name);
    if (name_sought(symptom))
        return variable_naming_tool(symptom->group, name_sought(symptom));
    bool is_set = kind->variable && latest_variable_of(symptom->group, kind->variable);
    return is_set && !(used && equal(used->variable, kind->variable)) ? kind->variable : NULL;
}

static void propose_host_tool(struct finding *finding, const struct tool_kind *kind,
                              const struct library *copy, bool is_by_usual_name,
                              const char *bad_variable)
{
    const char *variable = or_else(bad_variable, kind->variable);
    struct fix *proposal;
    if (!is_by_usual_name)
        proposal = propose_for_build(finding, variable, copy->path, copy,
                                     format("name it in %s", variable));
    else if (copy->entry) /* it is on PATH */
        proposal =
            propose_for_build(finding, variable, NULL, copy, format("run without %s", variable));
    else /* a compiler finds its assembler and linker on PATH too */
        proposal = propose_appending(finding, "PATH", directory_of(copy->path), copy);
    if (is_by_usual_name && bad_variable)
        set_variable(&proposal->changes, bad_variable, NULL);
    if (!equal(kind->name, "ninja"))
        proposal->build = NEW(struct test_build, .tool = kind->variable ? kind->name : "gcc");
}

/* `usual` is a copy under a name that the build looks for, such as gcc. `copy` may also have
 * another, such as gcc-12, which a variable must then name. */
static void explain_missing_host_tool(struct finding *finding, const struct symptom *symptom)
{
    const struct tool_kind *kind = kind_sought(symptom);
    const char *variable = misleading_variable(symptom),
               *sought = variable ? NULL : name_sought(symptom);
    library_list copies = toolchain_copies(symptom, kind->name);
    const struct library *usual = copy_named(copies, sought ? base_name(sought) : kind->sought),
                         *copy = usual ? usual : FIRST(copies);
    bool is_on_path = usual && usual->entry,
         needs_exact_name = copy && sought && (!usual || was_sought_by_path(symptom));
    finding->library = kind->name;
    if (variable)
        write_variable_headline(finding, variable, kind);
    else if (needs_exact_name)
        headline(finding, "a build asks for %s, which is not there", sought);
    else if (is_on_path && !sought)
        headline(finding, "%s", or_else(symptom->summary, "a build found no working compiler"));
    else
        headline(finding, "a build found no %s%s", kind->title, copy ? " on its PATH" : "");
    show_path_and_error(finding, symptom);
    if (copy)
        show_usable_copy(finding, "found", copy);
    if (needs_exact_name)
        advise(finding, NULL,
               "install that one, or change the setting or the script that names it");
    else if (is_on_path && sought)
        advise_path_of_child(finding, copy);
    else if (!copy || (is_on_path && !variable))
        advise_host_tool(finding, kind, variable);
    else
        propose_host_tool(finding, kind, copy, usual != NULL, variable);
}

const struct rule missing_tool_rules[] = {
    RULE(TOOL_NOT_FOUND, SYMPTOM_NO_TOOL, lacks_cuda_tool, explain_missing_tool),
    RULE(JIT_PREREQUISITE_MISSING, SYMPTOM_NO_TOOL, lacks_host_tool, explain_missing_host_tool,
         want_same_tool),
    {0},
};
