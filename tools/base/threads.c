#include "base/threads.h"

#include <malloc.h>
#include <sched.h>
#include <signal.h>

#define STACK_SIZE (256UL << 10)
#define MOST_THREADS 3

size_t spare_processors(void)
{
    cpu_set_t usable;
    return sched_getaffinity(0, sizeof usable, &usable) == 0 ? (size_t)CPU_COUNT(&usable) - 1 : 1;
}

bool start_thread(pthread_t *thread, void *(*work)(void *), void *argument)
{
    sigset_t blocked, before;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGBUS);
    mallopt(M_ARENA_MAX, 1); /* a heap of its own would take 64 MiB of a limited address space */
    pthread_attr_t settings;
    pthread_attr_init(&settings);
    pthread_attr_setstacksize(&settings, STACK_SIZE);
    sigprocmask(SIG_BLOCK, &blocked, &before);
    int error = pthread_create(thread, &settings, work, argument);
    sigprocmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&settings);
    return error == 0;
}

struct job {
    size_t count, taken;
    void (*work)(void *, size_t);
    void *context;
};

static void *take_work(void *argument)
{
    struct job *job = argument;
    for (size_t next; (next = __atomic_fetch_add(&job->taken, 1, __ATOMIC_RELAXED)) < job->count;)
        job->work(job->context, next);
    return NULL;
}

void for_each_in_parallel(size_t count, void (*work)(void *context, size_t index), void *context)
{
    struct job job = {count, 0, work, context};
    pthread_t threads[MOST_THREADS];
    size_t started = 0, spare = spare_processors();
    while (started < MOST_THREADS && started < spare && started + 1 < count &&
           start_thread(&threads[started], take_work, &job))
        started++;
    take_work(&job);
    while (started)
        pthread_join(threads[--started], NULL);
}
