/* The libelf.a and libdw.a of elfutils 0.192, as in Debian 13, call these and do not contain them.
 * This file is linked after them, so complete archives keep their own. Only the main thread calls
 * elfutils, so a tree needs no lock, and is just the root that <search.h> works on. */
#include <search.h>
#include <stddef.h>

#define FALLBACK __attribute__((weak))

typedef int comparison(const void *, const void *);

FALLBACK void eu_search_tree_init(void **root)
{
    *root = NULL;
}

FALLBACK void eu_search_tree_fini(void **root, void (*release)(void *))
{
    tdestroy(*root, release);
    *root = NULL;
}

FALLBACK void *eu_tsearch(const void *key, void **root, comparison *compare)
{
    return tsearch(key, root, compare);
}

FALLBACK void *eu_tfind(const void *key, void **root, comparison *compare)
{
    return tfind(key, root, compare);
}

FALLBACK void *eu_tdelete(const void *key, void **root, comparison *compare)
{
    return tdelete(key, root, compare);
}
