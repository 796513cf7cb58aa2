#include "launch/interpreter.h"

#include "base/child.h"
#include "collect/collect.h"
#include "fix/environment.h"
#include "launch/launch.h"
#include "system/probe/probe.h"
#include "system/python/conda_activation.h"
#include "system/python/environment.h"
#include "system/python/find_environment.h"

#include <stdlib.h>

#define ANSWER_SECONDS 20
/* pyenv's python is a script, and a .pth file may add any directory. */
#define PLACES_QUESTION                                                                            \
    "import os, sys; os.write(3, os.fsencode('\\n'.join([sys.prefix, sys.executable] + "           \
    "sys.path)))"

/* As activating it would leave ours, unless that has been done. */
static string_list activated(struct root *root, const struct python_environment *python)
{
    variable_list variables = without_shim(own_variables());
    const char *mark = python->kind == ENVIRONMENT_CONDA ? "CONDA_PREFIX" : "VIRTUAL_ENV";
    if (python->kind != ENVIRONMENT_SYSTEM && !same_file(root, getenv(mark), python->prefix)) {
        struct activation activation = conda_activation_of(root, python->prefix, variables);
        set_variable(&variables, mark, python->prefix);
        set_variable(&variables, "PATH",
                     format("%s/bin%s", python->prefix, if_known(":", getenv("PATH"), "")));
        if (activation.value)
            set_variable(&variables, "LD_LIBRARY_PATH", activation.value);
    }
    string_list environment = {0};
    EACH (variable, variables)
        if (variable->value && !matches_any(variable->name, "CUDATRACE_RUN CUDATRACE_OUTPUT"))
            PUSH(environment, format("%s=%s", variable->name, variable->value));
    return environment;
}

struct interpreter find_interpreter(struct root *root, const char *operand)
{
    struct interpreter interpreter = {0};
    const char *error = NULL;
    if (is_directory(root, operand))
        interpreter.python = environment_for_directory(root, operand, &error);
    else if (operand && is_executable_file(root, operand) &&
             starts_with(base_name(operand), "python"))
        interpreter.path = absolute_path(working_directory(), operand);
    else if (operand)
        error = format("%s is no environment, project or Python; for a program, use cudatrace run",
                       operand);
    else if (!(interpreter.python = default_python_environment(root)))
        interpreter.path = or_else(program_path("python"), program_path("python3"));
    if (error)
        fail("%s", error);
    if (interpreter.python && !(interpreter.path = interpreter.python->interpreter))
        fail("%s has no Python that can be run; make the environment again, or use cudatrace check",
             interpreter.python->prefix);
    if (!interpreter.path)
        return interpreter;

    string_list question = LIST_OF(string_list, interpreter.path);
    PUSH(question, "-c");
    PUSH(question, PLACES_QUESTION);
    string_list answer =
        split(run_child(question,
                        interpreter.python ? activated(root, interpreter.python)
                                           : environment_without("CUDATRACE_RUN LD_PRELOAD"),
                        NULL, probe_time_limit(ANSWER_SECONDS))
                  .messages,
              "\n");
    if (!interpreter.python && answer.count > 2)
        interpreter.path = answer.items[1];
    if (!interpreter.python)
        interpreter.python = python_environment_at(
            root,
            answer.count > 2 ? answer.items[0] : directory_of(directory_of(interpreter.path)));
    if (!interpreter.python)
        return interpreter;
    interpreter.environment = activated(root, interpreter.python);
    interpreter.import_path = answer.count > 2
                                  ? (string_list){answer.items + 2, .count = answer.count - 2}
                                  : interpreter.python->sites;
    return interpreter;
}
