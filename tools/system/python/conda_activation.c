/* Works out, from its scripts, what activating a conda environment does to LD_LIBRARY_PATH. */
#include "base/pattern.h"
#include "system/python/environment.h"

/* An indented assignment is in a condition or a function, so it may not take effect. */
#define ASSIGNMENT "(?m)^(?<indent>[ \\t]*)(export +)?LD_LIBRARY_PATH=(?<value>.*)"
#define REFERENCE "\\$(\\{(?<name>\\w+)(:\\+(?<instead>:?\\$\\{?\\w+}?:?))?}|(?<name>\\w+))"

/* Expands variables and ${X:+:$X}. NULL for any other shell syntax, or an unknown variable. */
static const char *expanded(const char *text, variable_list variables)
{
    struct builder result = {0};
    size_t copied = 0;
    for (struct search search = search_for(REFERENCE, text); find_next(&search);
         copied = search.end) {
        const char *name = captured(&search, "name"), *instead = captured(&search, "instead"),
                   *value = variable_of(variables, name);
        if (!value && !equal(name, "LD_LIBRARY_PATH"))
            return NULL;
        append_bytes(&result, text + copied, search.start - copied);
        append(&result, instead && value && *value ? expanded(instead, variables) : value);
    }
    append(&result, text + copied);
    return strpbrk(built(&result), "$`'; ") ? NULL : built(&result);
}

struct activation conda_activation_of(struct root *root, const char *prefix,
                                      variable_list variables)
{
    struct activation activation = {0};
    bool is_known = true;
    set_variable(&variables, "CONDA_PREFIX", prefix);
    EACH (script, find_paths(root, prefix, "etc/conda/activate.d/*.sh")) {
        for (struct search search = search_for(ASSIGNMENT, or_else(read_text(root, script), ""));
             find_next(&search);) {
            activation.script = script;
            activation.value =
                expanded(replace_all(captured(&search, "value"), "\"", ""), variables);
            is_known &= activation.value && equal(captured(&search, "indent"), "");
            set_variable(&variables, "LD_LIBRARY_PATH", activation.value);
        }
    }
    activation.value = is_known ? activation.value : NULL;
    return activation;
}
