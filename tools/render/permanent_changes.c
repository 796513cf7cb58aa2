/* How to make a change to the environment last. The tool itself edits none of these places. */
#include "render/report.h"

#include <stdlib.h>

static const char *dockerfile_line(variable_list changes)
{
    string_list words = split("ENV", "");
    EACH (change, changes) {
        /* A Dockerfile cannot unset a variable, and an empty CUDA_VISIBLE_DEVICES hides every GPU.
         */
        if ((!change->value && !starts_with(change->name, "LD_")) ||
            !equal(printable(or_else(change->value, "")), or_else(change->value, "")))
            return NULL;
        const char *value = replace_all(
            replace_all(replace_all(or_else(change->value, ""), "\\", "\\\\"), "\"", "\\\""), "$",
            "\\$");
        PUSH(words, format("%s=\"%s\"", change->name, value));
    }
    return join(words, " ");
}

static const char *kernel_entry(variable_list changes)
{
    json_t *variables = json_object();
    EACH (change, changes)
        if (change->value ||
            starts_with(change->name, "LD_")) /* Jupyter expands $NAME, and keeps $$ as $ */
            json_set_text(variables, change->name,
                          replace_all(or_else(change->value, ""), "$", "$$"));
    char *text = json_object_size(variables) == changes.count
                     ? json_dumps(variables, JSON_ENSURE_ASCII)
                     : NULL;
    const char *entry = text ? format("\"env\": %s", text) : NULL;
    free(text);
    json_decref(variables);
    return entry;
}

fact_list ways_to_keep(const struct process_group *group, variable_list changes)
{
    const struct python_environment *python = group->python;
    const char *appending =
        format("printf '%%s\\n' %s >>", shell_quote(command_for_changes(changes)));
    fact_list ways = {0};
    if (python && python->prefix &&
        (python->kind == ENVIRONMENT_VENV || python->kind == ENVIRONMENT_UV))
        PUSH(ways, NEW(struct fact, "this venv",
                       .text = format("%s %s", appending,
                                      shell_word(path_join(python->prefix, "bin/activate")))));
    if (python && python->prefix && python->kind == ENVIRONMENT_CONDA) {
        const char *directory = path_join(python->prefix, "etc/conda/activate.d");
        PUSH(ways, NEW(struct fact, "this conda environment",
                       .text = format("mkdir -p %s && %s %s", shell_word(directory), appending,
                                      shell_word(path_join(directory, "cuda-path.sh")))));
    }
    PUSH(ways, NEW(struct fact, "your shell", .text = format("%s ~/.bashrc", appending)));
    if (dockerfile_line(changes))
        PUSH(ways, NEW(struct fact, "a Dockerfile", .text = dockerfile_line(changes)));
    if (kernel_entry(changes))
        PUSH(ways, NEW(struct fact, "a Jupyter kernel.json", .text = kernel_entry(changes)));
    return ways;
}
