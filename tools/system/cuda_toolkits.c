/* Finds the CUDA toolkits that are installed. */
#include "system/find_compilers.h"

#define USUAL_TOOLKITS                                                                             \
    "usr/local/cuda* usr/lib/cuda opt/cuda* opt/cuda/[0-9]* opt/nvidia/hpc_sdk/*/*/cuda/[0-9]* "   \
    "opt/nvidia/hpc_sdk/*/*/math_libs/[0-9]*"

static void add_toolkit(struct root *root, string_list *toolkits, const char *toolkit)
{
    string_list parts = STRING_LIST("lib64", "lib", "targets", "bin", "compat");
    if (ANY(part, parts, is_directory(root, path_join(toolkit, part))))
        add_unique(toolkits, real_path(root, toolkit));
}

static void add_toolkits(struct root *root, string_list *toolkits, const char *directory,
                         const char *patterns)
{
    string_list found = find_any_paths(root, directory, patterns);
    EACH (toolkit, found)
        add_toolkit(root, toolkits, toolkit);
}

static void add_with_siblings(struct root *root, string_list *toolkits, const char *toolkit)
{
    if (!starts_with(toolkit, "/"))
        return;
    add_toolkit(root, toolkits, toolkit);
    const char *names[] = {collapse_path(toolkit), real_path(root, toolkit)};
    EACH_ROW (name, names) {
        if (!*name)
            continue;
        /* Environment modules keep releases as cuda/11.8 and cuda/12.4. */
        add_toolkits(root, toolkits, directory_of(*name),
                     strcasestr(base_name(directory_of(*name)), "cuda") ? "*"
                                                                        : "[cC][uU][dD][aA]*");
    }
}

string_list find_toolkits(struct root *root, variable_list variables)
{
    string_list toolkits = {0};
    add_with_siblings(root, &toolkits, variable_of(variables, "CUDA_HOME"));
    add_with_siblings(root, &toolkits, variable_of(variables, "CUDA_PATH"));
    string_list entries = split(variable_of(variables, "LD_LIBRARY_PATH"), ":;");
    EACH (entry, entries) {
        const char *toolkit = directory_of(collapse_path(entry));
        if (strcasestr(base_name(toolkit), "cuda") ||
            !strcasecmp(base_name(directory_of(toolkit)), "cuda"))
            add_with_siblings(root, &toolkits, toolkit);
    }
    const char *compiler =
        real_path(root, find_on_path(root, "nvcc", variable_of(variables, "PATH"), NULL));
    if (compiler && strcasestr(compiler, "cuda"))
        add_with_siblings(root, &toolkits, directory_of(directory_of(compiler)));
    add_toolkits(root, &toolkits, "/", USUAL_TOOLKITS);
    return toolkits;
}
