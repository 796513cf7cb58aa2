/* A build lacks a tool. Without the disk's facts, the message's own row speaks. */
#include "diagnose/rules.h"
#include "fix/compiler.h"

static bool was_examined(const struct symptom *symptom)
{
    return symptom->group->toolchain || (symptom->request && symptom->request->name);
}

/* The program as it was asked for; NULL if any of its kind would do. */
static const char *name_sought(const struct symptom *symptom)
{
    return symptom->request->name ? symptom->subject : symptom->path;
}

static const struct tool_kind *kind_sought(const struct symptom *symptom)
{
    return tool_kind_in_group(symptom->group, or_else(name_sought(symptom), symptom->subject));
}

static bool was_sought_by_path(const struct symptom *symptom)
{
    const char *name = name_sought(symptom);
    return contains(name, "/") &&
           !has_string(split(symptom->request->exec_search_path, ":"), directory_of(name));
}

static bool had_other_path(const struct symptom *symptom)
{
    return symptom->request->name && !equal(symptom->request->exec_search_path,
                                            variable_of(symptom->group->variables, "PATH"));
}

static void advise_path_of_child(struct finding *finding, const struct library *copy)
{
    advise(finding, NULL,
           "add %s to the PATH that the program gives its child; that is not the PATH it was "
           "started with",
           directory_of(copy->path));
}

static void blame_variable(struct finding *finding, const char *variable,
                           const struct tool_kind *kind)
{
    headline(finding, "%s names %s as the %s, and no such program can be run", variable,
             shell_word(latest_variable_of(finding->group, variable)),
             is_cuda_tool(kind->name) ? "CUDA compiler" : kind->title);
}

static bool lacks_tool(const struct symptom *symptom)
{
    return was_examined(symptom) && kind_sought(symptom) &&
           is_cuda_tool(kind_sought(symptom)->name);
}

static void say_attempt(struct finding *finding, const struct symptom *symptom)
{
    const struct request *request = symptom->request;
    add_evidence(finding, "PATH", "%s",
                 or_else(request->name ? request->exec_search_path
                                       : variable_of(finding->group->variables, "PATH"),
                         "unset"));
    if (request->name)
        add_evidence(finding, "error", "%s", or_else(request->error, "unknown"));
}

/* nvcc looks for its parts beside the name that it was started by. */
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

static void explain_missing_tool(struct finding *finding, const struct symptom *symptom)
{
    const char *name = kind_sought(symptom)->name, *sought = name_sought(symptom),
               *toolkit = latest_variable_of(finding->group, "CUDA_HOME"),
               *variable = variable_naming_tool(finding->group, sought);
    const struct library *copy = fitting_tool(symptom, name);
    library_list copies = toolchain_copies(symptom, name);
    bool was_run = symptom->request->name, by_path = was_sought_by_path(symptom);
    if (explain_linked_nvcc(finding, symptom))
        return;
    if (variable)
        blame_variable(finding, variable, kind_sought(symptom));
    else if (was_run)
        headline(finding, "the program could not run %s: %s", name,
                 by_path ? format("it is not at %s", sought)
                         : "it is not on the PATH that the process had");
    else
        headline(finding, "a build found no %s", name);
    say_attempt(finding, symptom);
    if (by_path || !was_run)
        add_evidence(finding, "toolkit", "CUDA_HOME is %s", or_else(toolkit, "unset"));
    EACH (other, copies)
        add_typed_evidence(finding, EVIDENCE_USABLE_COPY, "found", "%s%s", library_text(other),
                           copy ? "" : ", which is for another CUDA or GPU");
    bool is_from_toolkit = starts_with(sought, or_else(toolkit, "/usr/local/cuda/"));
    if (copy && variable)
        propose_for_build(finding, variable, copy->path, copy,
                          format("name %s in %s", copy->path, variable));
    else if (!copy ||
             (matches_any(name, "nvcc ptxas") && (!was_run || (by_path && is_from_toolkit))))
        offer_fitting_tool(finding, symptom, name);
    else if (by_path)
        advise(finding, NULL,
               "point the setting that the program builds this path from, such as CUDA_HOME, at %s",
               directory_of(directory_of(copy->path)));
    else if (had_other_path(symptom))
        advise_path_of_child(finding, copy);
    else
        propose_appending(finding, "PATH", directory_of(copy->path), copy);
}

static bool lacks_host_tool(const struct symptom *symptom)
{
    return was_examined(symptom) && kind_sought(symptom) && !lacks_tool(symptom);
}

static bool want_one_tool(const struct symptom *first, const struct symptom *other)
{
    return kind_sought(first) == kind_sought(other);
}

static void advise_host_tool(struct finding *finding, const struct tool_kind *kind,
                             const char *bad_variable)
{
    const struct python_environment *python = finding->group->python;
    if (equal(kind->name, "ninja") && python && python->prefix &&
        python->kind != ENVIRONMENT_SYSTEM) {
        struct fix *fix = package_fix(PACKAGES_INSTALL, MANAGER_PIP, NULL, split("ninja", " "));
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

static bool is_found_on_path(const struct library *tool)
{
    return tool && tool->entry;
}

/* By one of those names; the one that PATH leads to first. */
static const struct library *copy_named(library_list copies, const char *names)
{
    const struct library *on_path =
        FIND(copy, copies, matches_any(copy->name, names) && is_found_on_path(copy));
    return on_path ? on_path : FIND(copy, copies, matches_any(copy->name, names));
}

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
    else if (is_found_on_path(copy))
        proposal =
            propose_for_build(finding, variable, NULL, copy, format("run without %s", variable));
    else /* a compiler finds its assembler and linker on PATH too */
        proposal = propose_appending(finding, "PATH", directory_of(copy->path), copy);
    if (is_by_usual_name && bad_variable)
        set_variable(&proposal->changes, bad_variable, NULL);
    if (!equal(kind->name, "ninja"))
        proposal->build = NEW(struct test_build, .tool = kind->variable ? kind->name : "gcc");
}

static void explain_missing_host_tool(struct finding *finding, const struct symptom *symptom)
{
    const struct tool_kind *kind = kind_sought(symptom);
    const char *variable = misleading_variable(symptom),
               *sought = variable ? NULL : name_sought(symptom);
    library_list copies = toolchain_copies(symptom, kind->name);
    const struct library *usual = copy_named(copies, sought ? base_name(sought) : kind->sought),
                         *copy = usual ? usual : FIRST(copies);
    bool is_on_path = is_found_on_path(usual),
         insists = copy && sought && (!usual || was_sought_by_path(symptom));
    finding->library = kind->name;
    if (variable)
        blame_variable(finding, variable, kind);
    else if (insists)
        headline(finding, "a build asks for %s, which is not there", sought);
    else if (is_on_path && !sought)
        headline(finding, "%s", or_else(symptom->summary, "a build found no working compiler"));
    else
        headline(finding, "a build found no %s%s", kind->title, copy ? " on its PATH" : "");
    say_attempt(finding, symptom);
    if (copy)
        show_usable_copy(finding, "found", copy);
    if (insists)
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
    RULE(TOOL_NOT_FOUND, SYMPTOM_NO_TOOL, lacks_tool, explain_missing_tool),
    RULE(JIT_PREREQUISITE_MISSING, SYMPTOM_NO_TOOL, lacks_host_tool, explain_missing_host_tool,
         want_one_tool),
    {0},
};
