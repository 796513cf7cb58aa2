/* The size, time and mode of each file of an environment, to tell later whether any has changed. */
#include "prove/clone.h"
#include "system/root.h"

struct file_list {
    string_list paths;
    struct map states;
};

static void add_entry(struct file_list *list, const char *path)
{
    struct stat status;
    if (equal(base_name(path), "__pycache__") || lstat(path, &status) != 0)
        return;
    if (!S_ISDIR(status.st_mode)) {
        map_put(&list->states, PUSH(list->paths, path),
                format("%ld %ld.%ld %o", status.st_size, status.st_mtim.tv_sec,
                       status.st_mtim.tv_nsec, status.st_mode));
        return;
    }
    EACH (name, list_directory(&this_machine, path))
        add_entry(list, path_join(path, name));
}

const struct file_list *list_files(const struct python_environment *python)
{
    struct file_list *list = arena_allocate(sizeof *list);
    EACH (name, list_directory(&this_machine, python->prefix))
        if (is_part_of_environment(python, name))
            add_entry(list, path_join(python->prefix, name));
    return list;
}

const char *first_changed_file(const struct file_list *before,
                               const struct python_environment *python)
{
    const struct file_list *now = list_files(python);
    return or_else(
        FIND(path, now->paths, !equal(map_get(&now->states, path), map_get(&before->states, path))),
        FIND(path, before->paths, !map_get(&now->states, path)));
}
