#include "system/elf/device_code.h"

#include "base/threads.h"

#define MOST_BATCHES_WITH_THREADS 24
#define LEAST_BYTES_FOR_THREADS (2UL << 20)
#define MOST_THREADS_OF_BATCH 4

/* The fatbins of one call to elf_prefetch_device_code, and the threads that share them. */
struct batch {
    LIST(struct fatbin) fatbins;
    size_t bytes;
    size_t taken; /* how many fatbins some thread has begun; updated atomically */
    pthread_t threads[MOST_THREADS_OF_BATCH];
    size_t thread_count;
};

static void add_to_batch(struct root *root, struct batch *batch, struct elf_file *file)
{
    if (file->fatbin || file->device_code)
        return;
    struct bytes section = elf_section(file, ".nv_fatbin");
    if (!section.size)
        section = elf_section(file, "__nv_relfatbin");
    batch->bytes += section.size;
    if (section.size)
        file->fatbin = PUSH(batch->fatbins,
                            new_fatbin(section, file->path ? host_path(root, file->path) : NULL,
                                       section.data - file->image.data));
    else
        file->device_code = NEW(struct device_code, 0);
}

static void *read_batch(void *argument)
{
    struct batch *batch = argument;
    for (size_t next;
         (next = __atomic_fetch_add(&batch->taken, 1, __ATOMIC_RELAXED)) < batch->fatbins.count;)
        fatbin_read(batch->fatbins.items[next]);
    return NULL;
}

void elf_prefetch_device_code(struct root *root, elf_file_list files)
{
    struct batch *batch = NEW(struct batch, 0);
    EACH (file, files)
        add_to_batch(root, batch, file);
    if (batch->bytes < LEAST_BYTES_FOR_THREADS) {
        read_batch(batch);
        return;
    }
    size_t spare = spare_processors();
    while (root->device_code_batches.count < MOST_BATCHES_WITH_THREADS &&
           batch->thread_count < spare && batch->thread_count < MOST_THREADS_OF_BATCH &&
           batch->thread_count < batch->fatbins.count &&
           start_thread(&batch->threads[batch->thread_count], read_batch, batch))
        batch->thread_count++;
    PUSH(root->device_code_batches, batch);
}

const struct device_code *elf_device_code(struct root *root, struct elf_file *file)
{
    struct batch own = {0};
    add_to_batch(root, &own, file);
    read_batch(&own);
    EACH (batch, root->device_code_batches)
        read_batch(batch);
    EACH (batch, root->device_code_batches)
        while (batch->thread_count)
            pthread_join(batch->threads[--batch->thread_count], NULL);
    root->device_code_batches.count = 0;
    if (!file->device_code)
        file->device_code = fatbin_device_code(file->fatbin);
    return file->device_code;
}
