/* Growing lists of pointers, allocated in the arena, and loops over lists and arrays. */
#pragma once

#include "base/arena.h"

#include <stdbool.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))

/* The type of a list of `type *`. No item is NULL. A zeroed list is empty. */
#define LIST(type)                                                                                 \
    struct {                                                                                       \
        type **items;                                                                              \
        size_t count, capacity;                                                                    \
    }

typedef LIST(const char) string_list;

void *list_grown(void *items, size_t count, size_t *capacity) __attribute__((returns_nonnull));

/* Appends the item to the list, and evaluates to the item. */
#define PUSH(list, item)                                                                           \
    ({                                                                                             \
        __typeof__(*(list).items) pushed = (item);                                                 \
        (list).items = list_grown((list).items, (list).count, &(list).capacity);                   \
        (list).items[(list).count++] = pushed;                                                     \
    })

/* The analyzer cannot know by itself that no item is NULL. */
#ifdef __clang_analyzer__
#define NOT_NULL(item) ((item) ?: (__builtin_unreachable(), (item)))
#else
#define NOT_NULL(item) (item)
#endif

#define FIRST(list)                                                                                \
    ({                                                                                             \
        __auto_type first_of = (list);                                                             \
        first_of.count ? NOT_NULL(first_of.items[0]) : NULL;                                       \
    })
#define LAST(list)                                                                                 \
    ({                                                                                             \
        __auto_type last_of = (list);                                                              \
        last_of.count ? NOT_NULL(last_of.items[last_of.count - 1]) : NULL;                         \
    })

/* A `for` loop that declares `item`, and sets it to each item of the list. `list` is evaluated
 * once, so it may be a function call, and the loop does not see items that are added meanwhile. */
#define EACH(item, list)                                                                           \
    for (__typeof__(**(list).items) *item = NULL, **item##_cursor, **item##_cursor_end = ({        \
             const __typeof__(list) item##_source = (list);                                        \
             item##_cursor = item##_source.items;                                                  \
             item##_source.count ? item##_cursor + item##_source.count : item##_cursor;            \
         });                                                                                       \
         item##_cursor != item##_cursor_end && (item = NOT_NULL(*item##_cursor), true);            \
         item##_cursor++)

/* A `for` loop that declares `row`, and points it at each element of a C array. */
#define EACH_ROW(row, table)                                                                       \
    for (__typeof__(&*(table)) row = (table); row < (table) + COUNT(table); row++)

/* In the macros below, `item` names each item in turn for the last argument. FIND(file, files,
 * file->size > 0) is the first item for which the condition holds, or NULL. */
#define FIND(item, list, condition)                                                                \
    ({                                                                                             \
        __typeof__(*(list).items) item##_found = NULL;                                             \
        EACH (item, list)                                                                          \
            if ((item##_found = (condition) ? item : NULL))                                        \
                break;                                                                             \
        item##_found;                                                                              \
    })
#define ANY(item, list, condition) (FIND(item, list, condition) != NULL)
#define CONTAINS(list, wanted) ANY(listed, list, listed == (wanted))

/* A new list of the same type, with the items for which the condition holds. */
#define FILTER(item, list, condition)                                                              \
    ({                                                                                             \
        __typeof__(((void)0, (list))) item##_kept = {0};                                           \
        EACH (item, list)                                                                          \
            if (condition)                                                                         \
                PUSH(item##_kept, item);                                                           \
        item##_kept;                                                                               \
    })

/* A string_list with the text of each item; a NULL text is left out. */
#define MAP_TO_STRINGS(item, list, text)                                                           \
    ({                                                                                             \
        string_list item##_texts = {0};                                                            \
        EACH (item, list) {                                                                        \
            const char *item##_text = (text);                                                      \
            if (item##_text)                                                                       \
                PUSH(item##_texts, item##_text);                                                   \
        }                                                                                          \
        item##_texts;                                                                              \
    })

/* A pointer to the first element of a C array for which the condition holds, or NULL. */
#define FIND_ROW(row, table, condition)                                                            \
    ({                                                                                             \
        __typeof__(&*(table)) row##_found = NULL;                                                  \
        EACH_ROW (row, table)                                                                      \
            if ((row##_found = (condition) ? row : NULL))                                          \
                break;                                                                             \
        row##_found;                                                                               \
    })

#define PUSH_ALL(list, others)                                                                     \
    ({                                                                                             \
        EACH (one_other, others)                                                                   \
            PUSH(list, one_other);                                                                 \
    })

/* A string_list of the arguments, none of which may be NULL. */
#define STRING_LIST(...)                                                                           \
    ({                                                                                             \
        const char *strings[] = {__VA_ARGS__};                                                     \
        (string_list){arena_copy(strings, sizeof strings), COUNT(strings), COUNT(strings)};        \
    })

/* A list of that type with one item. */
#define LIST_OF(type, item)                                                                        \
    ({                                                                                             \
        type single = {0};                                                                         \
        PUSH(single, item);                                                                        \
        single;                                                                                    \
    })

/* A stable merge sort. Unlike with qsort, `compare` gets two items, not pointers to them. */
void list_sort(void *items, size_t count, int (*compare)(const void *, const void *));
#define SORT(list, compare) list_sort((list).items, (list).count, compare)
