#include "own_stack.h"

#include "next_definition.h"
#include "syscalls.h"
#include "text.h"

#include <signal.h>

#define STACK_SIZE (32UL << 10)

/* In entry.S. */
INTERNAL void call_on_stack(void *argument, void (*work)(void *), void *top);

bool is_under_valgrind(void)
{
    /* Preloads come before libc, among objects that are never unloaded. */
    const struct link_map *object = first_object();
    for (; object && !text_find(object->l_name, "/libc.so"); object = object->l_next)
        if (text_find(object->l_name, "/vgpreload_"))
            return true;
    return false;
}

void on_own_stack(void (*work)(void *), void *argument)
{
    static _Alignas(16) char spare[STACK_SIZE];
    static bool spare_is_taken; /* never waited for */
    /* Off its signal stack, a thread would start the next handler there again, over the running
     * one. SIGSYS stays open for a sandbox that emulates system calls. */
    uint64_t blocked = ~SIGNAL_BIT(SIGSYS), previous = 0;
    SYSCALL(SYS_rt_sigprocmask, SIG_BLOCK, &blocked, &previous, sizeof blocked);
    bool has_spare = !__atomic_test_and_set(&spare_is_taken, __ATOMIC_ACQUIRE);
    char *stack = has_spare ? spare : scratch_map(STACK_SIZE);
    /* Valgrind would take all memory between the two stacks for one frame. */
    if (stack && !is_under_valgrind())
        call_on_stack(argument, work, stack + STACK_SIZE);
    else
        work(argument);
    if (has_spare)
        __atomic_clear(&spare_is_taken, __ATOMIC_RELEASE);
    else
        scratch_unmap(stack, STACK_SIZE);
    set_signal_mask(previous);
}
