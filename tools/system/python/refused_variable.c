/* Finds the environment variable whose value an error refuses. It needs no list of names. */
#include "system/python/environment.h"

#include "base/pattern.h"

#define MOST_FILES_READ 6
#define SHORTEST_WORD 3
#define EVERYONES_VARIABLES                                                                        \
    "HOME PATH PWD OLDPWD USER LOGNAME SHELL TMPDIR VIRTUAL_ENV CONDA_PREFIX _"

static string_list sources_of_packages(struct root *root, const struct process_group *group,
                                       const struct failure *failure)
{
    string_list sources = {0};
    for (size_t i = failure->frames.count; i-- > 0 && sources.count < MOST_FILES_READ;)
        if (failure->frames.items[i]->kind == FRAME_PACKAGE)
            add_unique(&sources, read_text(root, path_of_frame(group, failure->frames.items[i])));
    return sources;
}

static bool has_value(const char *message, const char *value)
{
    return strlen(value) >= SHORTEST_WORD &&
           (contains(message, format("'%s'", value)) || ends_with(message, format(": %s", value)));
}

/* True if the error quotes the variable's value, or one option in it, and something ties the error
 * to the variable: its name is in the error or in the package's source, or the error has a path
 * such as /gloo/ for GLOO_SOCKET_IFNAME. */
static bool is_refused(const struct variable *variable, const char *message, string_list sources)
{
    const char *name = variable->name, *library = contains(name, "_") ? until(name, "_") : "";
    if (has_string(all_captures(message, "(?<word>\\w++)", "word"), name))
        return ANY(option, split(variable->value, " "), has_value(message, option)) ||
               has_value(message, variable->value);
    return has_value(message, variable->value) &&
           ((strlen(library) >= SHORTEST_WORD && strcasestr(message, format("/%s/", library))) ||
            ANY(source, sources,
                contains(source, format("'%s'", name)) ||
                    contains(source, format("\"%s\"", name))));
}

const char *find_refused_variable(struct root *root, const struct process_group *group,
                                  const struct failure *failure)
{
    const char *message = or_else(failure->root_cause, failure->text);
    const struct frame *raising = raising_frame(failure);
    if ((raising && raising->kind != FRAME_PACKAGE) || !has_match(message, refused_value_pattern) ||
        contains(message, "[Errno "))
        return NULL;
    string_list sources = sources_of_packages(root, group, failure);
    const struct variable *found =
        FIND(each, with_changes(group->outer_variables, latest_variables(group)),
             each->value && !matches_any(each->name, EVERYONES_VARIABLES) &&
                 is_refused(each, message, sources));
    /* Asking for a GPU is no mistake, even where there is none. */
    bool asks_for_gpu =
        found && !starts_with(found->value, "-") && has_match(message, gpu_subject_pattern);
    return found && !asks_for_gpu ? found->name : NULL;
}
