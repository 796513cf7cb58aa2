#include "system/python/pyvenv.h"

const char *pyvenv_text(struct root *root, const char *prefix)
{
    const char *path = path_join(prefix, "pyvenv.cfg");
    if (!map_get(&root->venv_configs, path))
        map_put(&root->venv_configs, path, if_known("\n", read_text(root, path), ""));
    const char *text = map_get(&root->venv_configs, path);
    return *text ? text : NULL;
}

const char *pyvenv_value(struct root *root, const char *prefix, const char *key)
{
    return until(after(pyvenv_text(root, prefix), format("\n%s = ", key)), "\r\n");
}

const char *base_prefix_of(struct root *root, const struct python_environment *python)
{
    const char *home = pyvenv_value(root, python->prefix, "home");
    return home ? directory_of(home) : NULL;
}
