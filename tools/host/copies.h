/* Other copies of a library on disk. The search is bounded: no tree is walked. */
#ifndef HOST_COPIES_H
#define HOST_COPIES_H

#include "loader/model.h"
#include "snapshot/snapshot.h"

struct likely_folder {
    const char *path, *rule, *near_miss; /* as in struct library */
    long entry;
};
typedef LIST(struct likely_folder) folder_list;

/* The folders that `by` searches, in order, then the places where people keep CUDA libraries. */
folder_list likely_folders(const struct stack *stack, const struct model *model,
                           const struct object *by);
/* Every version of the library in those folders and in ld.so.cache. */
library_list find_copies(const struct model *model, folder_list folders, const char *name);
/* The names of the shared libraries in a folder. */
const string_list *libraries_in(const char *folder) NONNULL_RESULT;
library_list find_tool_copies(const struct stack *stack, const char *name);

#endif
