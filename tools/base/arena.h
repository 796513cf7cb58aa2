/* One arena holds a command's data until it ends, and the lists that live in it. */
#ifndef BASE_ARENA_H
#define BASE_ARENA_H

#include <stdbool.h>
#include <stddef.h>

/* Zeroed. Ends the command if memory runs out. */
void *arena_allocate(size_t size) __attribute__((returns_nonnull));
void *arena_copy(const void *data, size_t size) __attribute__((returns_nonnull));
/* Invalidates all that was allocated; for fuzzers, which parse many inputs in one process. */
void arena_reset(void);

#define NEW(type, ...) ((type *)arena_copy(&(type){__VA_ARGS__}, sizeof(type)))
#define COUNT(array) (sizeof(array) / sizeof *(array))

/* Every list holds pointers, none of them NULL. */
#define LIST(type)                                                                                 \
    struct {                                                                                       \
        type **items;                                                                              \
        size_t count, capacity;                                                                    \
    }

typedef LIST(const char) string_list;

void *list_grown(void *items, size_t count, size_t *capacity) __attribute__((returns_nonnull));

#define PUSH(list, item)                                                                           \
    ({                                                                                             \
        __typeof__(*(list).items) pushed = (item);                                                 \
        (list).items = list_grown((list).items, (list).count, &(list).capacity);                   \
        (list).items[(list).count++] = pushed;                                                     \
    })

/* The analyzer cannot know by itself that no item is NULL. */
#ifdef __clang_analyzer__
#define ITEM(list, index) ((list).items[index] ?: (__builtin_unreachable(), (list).items[0]))
#else
#define ITEM(list, index) ((list).items[index])
#endif

#define FIRST(list) ((list).count ? ITEM(list, 0) : NULL)
#define LAST(list) ((list).count ? ITEM(list, (list).count - 1) : NULL)

/* The list may grow inside the loop. `break` and `continue` work as usual. */
#define EACH(item, list)                                                                           \
    for (__typeof__(**(list).items) *item = NULL, *item##_index = NULL;                            \
         (size_t)item##_index < (list).count && (item = ITEM(list, (size_t)item##_index), true);   \
         item##_index = (void *)((size_t)item##_index + 1))

#define EACH_ROW(row, table)                                                                       \
    for (__typeof__(&*(table)) row = (table); row < (table) + COUNT(table); row++)

/* The first item for which the condition holds, or NULL. */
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

#define LIST_OF(type, item)                                                                        \
    ({                                                                                             \
        type single = {0};                                                                         \
        PUSH(single, item);                                                                        \
        single;                                                                                    \
    })

/* Stable. `compare` gets two items, not pointers to them. */
void list_sort(void *items, size_t count, int (*compare)(const void *, const void *));
#define SORT(list, compare) list_sort((list).items, (list).count, compare)

/* Prints "cudatrace: MESSAGE". */
void complain(const char *message);
/* Complains, and exits with status 2: bad usage or unreadable input. */
_Noreturn void fail(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* Once a traced program has run, its status is ours, whatever goes wrong in reporting on it. */
void set_failure_status(int status);

#endif
