/* How to make a change to the environment last. The tool itself edits none of these places. */
#include "render/facts.h"

/* Neither a Dockerfile nor Jupyter can unset a variable. An empty value does as well for LD_*, but
 * an empty CUDA_VISIBLE_DEVICES hides every GPU. */
static bool can_be_written(const struct variable *change)
{
    return change->value || starts_with(change->name, "LD_");
}

static const char *dockerfile_line(variable_list changes)
{
    string_list words = STRING_LIST("ENV");
    EACH (change, changes) {
        const char *value = or_else(change->value, "");
        if (!can_be_written(change) || !equal(printable(value), value))
            return NULL;
        value = replace_all(replace_all(value, "\\", "\\\\"), "\"", "\\\"");
        PUSH(words, format("%s=\"%s\"", change->name, replace_all(value, "$", "\\$")));
    }
    return join(words, " ");
}

static const char *kernel_entry(variable_list changes)
{
    json_t *variables = json_object();
    EACH (change, changes)
        if (can_be_written(change)) /* Jupyter expands $NAME, and keeps $$ as $ */
            json_set_text(variables, change->name,
                          replace_all(or_else(change->value, ""), "$", "$$"));
    bool is_whole = json_object_size(variables) == changes.count;
    const char *text = until(json_line(variables, JSON_ENSURE_ASCII), "\n");
    return is_whole ? format("\"env\": %s", text) : NULL;
}

fact_list ways_to_keep(const struct process_group *group, variable_list changes)
{
    const struct python_environment *python = group->python;
    const char *appending =
        format("printf '%%s\\n' %s >>", shell_quote(command_for_changes(changes)));
    fact_list ways = {0};
    if (is_windows(group->machine))
        return ways;
    if (python && python->prefix &&
        (python->kind == ENVIRONMENT_VENV || python->kind == ENVIRONMENT_UV))
        add_fact(&ways, "this venv",
                 format("%s %s", appending, shell_word(path_join(python->prefix, "bin/activate"))));
    if (python && python->prefix && python->kind == ENVIRONMENT_CONDA) {
        const char *directory = path_join(python->prefix, "etc/conda/activate.d");
        add_fact(&ways, "this conda environment",
                 format("mkdir -p %s && %s %s", shell_word(directory), appending,
                        shell_word(path_join(directory, "cuda-path.sh"))));
    }
    add_fact(&ways, "your shell", format("%s ~/.bashrc", appending));
    add_fact(&ways, "a Dockerfile", dockerfile_line(changes));
    add_fact(&ways, "a Jupyter kernel.json", kernel_entry(changes));
    return ways;
}
