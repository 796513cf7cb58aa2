/* An fstat for each write would double its cost, and on NFS would flush the file. So the answer is
 * kept until a hook sees the descriptor change. A raw system call passes no hook; for that, the
 * kernel is asked at each of the first writes, and now and then afterwards. */
#include "stderr_target.h"

#include "next_definition.h"
#include "run.h"

#include <stdio.h>
#include <unistd.h>

#define TARGET_BITS 3U
#define WRITES_BETWEEN_CHECKS 256
#define MEMORY_DEVICES 1 /* the major number of /dev/null and /dev/zero */

/* A count of changes, and in TARGET_BITS the target, or 0 if that is unknown. */
static unsigned state;

void stderr_may_have_changed(void)
{
    unsigned old = __atomic_load_n(&state, __ATOMIC_RELAXED);
    __atomic_store_n(&state, (old | TARGET_BITS) + 1, __ATOMIC_SEQ_CST);
}

bool is_memory_device(const struct stat *status)
{
    return S_ISCHR(status->st_mode) && status->st_rdev >> 8 == MEMORY_DEVICES;
}

static __attribute__((noinline)) enum stderr_target ask_kernel(unsigned old, long owner)
{
    struct stat status = {0};
    if (SYSCALL(SYS_fstat, STDERR_FILENO, &status) != 0)
        return STDERR_DISCARDED; /* not kept, since any open may take the number */
    enum stderr_target target = STDERR_REDIRECTED;
    if (is_memory_device(&status))
        target = STDERR_DISCARDED;
    else if (is_original_stderr(&status))
        target = STDERR_ORIGINAL;
    if (current_pid() == owner)
        __atomic_compare_exchange_n(&state, &old, (old & ~TARGET_BITS) | target, false,
                                    __ATOMIC_RELAXED, __ATOMIC_RELAXED);
    return target;
}

enum stderr_target stderr_target(long owner)
{
    static unsigned writes;
    unsigned known = __atomic_load_n(&state, __ATOMIC_ACQUIRE);
    bool is_due = ++writes < WRITES_BETWEEN_CHECKS || writes % WRITES_BETWEEN_CHECKS == 0;
    return is_due || !(known & TARGET_BITS) ? ask_kernel(known, owner) : known & TARGET_BITS;
}

/* Makes a call that may change descriptor 2. The target is forgotten before the call as well as
 * after it, since another thread may write just after the kernel has made the change. */
#define CHANGING_STDERR(condition, call)                                                           \
    ({                                                                                             \
        if (condition)                                                                             \
            stderr_may_have_changed();                                                             \
        __typeof__(call) result = call;                                                            \
        if (condition)                                                                             \
            stderr_may_have_changed();                                                             \
        result;                                                                                    \
    })

EXPORTED int close(int descriptor)
{
    if (descriptor != STDERR_FILENO)
        return NEXT(close)(descriptor);
    return CHANGING_STDERR(true, NEXT(close)(descriptor));
}

EXPORTED int dup2(int from, int to)
{
    return CHANGING_STDERR(to == STDERR_FILENO, NEXT(dup2)(from, to));
}

EXPORTED int dup3(int from, int to, int flags)
{
    return CHANGING_STDERR(to == STDERR_FILENO, NEXT(dup3)(from, to, flags));
}

EXPORTED int fclose(FILE *stream)
{
    return CHANGING_STDERR(true, NEXT(fclose)(stream));
}

EXPORTED FILE *freopen(const char *path, const char *mode, FILE *stream)
{
    return CHANGING_STDERR(true, NEXT(freopen)(path, mode, stream));
}

EXPORTED FILE *freopen64(const char *path, const char *mode, FILE *stream)
{
    return CHANGING_STDERR(true, NEXT(freopen64)(path, mode, stream));
}
