#include "system/stacks/unwind.h"

#include "system/live_process.h"
#include "system/root.h"

#include <elfutils/libdwfl.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <unistd.h>

#define MOST_FRAMES 64
#define MOST_GUESSES 32
#define WORDS_SEARCHED 4096

/* DWARF numbers the registers up to and including the stack pointer, or the return address. */
#ifdef __x86_64__
enum { FRAME_POINTER = 6, STACK_POINTER = 7, REGISTER_COUNT = 17 };
#else
enum { FRAME_POINTER = 29, STACK_POINTER = 31, REGISTER_COUNT = 32 };
#endif

struct unwinder {
    long pid;
    int memory;
    Dwfl *session;
    /* Of the thread that is being unwound. */
    Dwarf_Word registers[REGISTER_COUNT], counter;
    bool has_all_registers, starts_at_fault;
    native_frame_list frames;
};

/* Opens a mapped file in the process's own root, which may be a container's. */
static int open_module(Dwfl_Module *module, void **data, const char *name, Dwarf_Addr base,
                       char **path, Elf **elf)
{
    const struct unwinder *unwinder = *data;
    struct stat status;
    if (*name != '/' || ends_with(name, " (deleted)")) /* libdw reads these from memory */
        return dwfl_linux_proc_find_elf(module, data, name, base, path, elf);
    int descriptor = starts_with(name, "/dev/")
                         ? -1
                         : open_regular(format("/proc/%ld/root%s", unwinder->pid, name), &status);
    return descriptor >= 0 ? descriptor : open_regular(name, &status); /* as for a chroot */
}

static int no_debug_file(Dwfl_Module *module, void **data, const char *name, Dwarf_Addr base,
                         const char *path, const char *link, GElf_Word checksum, char **found)
{
    (void)module, (void)data, (void)name, (void)base, (void)path, (void)link, (void)checksum,
        (void)found;
    return -1;
}

static int set_owner(Dwfl_Module *module, void **data, const char *name, Dwarf_Addr base,
                     void *owner)
{
    (void)module, (void)name, (void)base;
    *data = owner;
    return DWARF_CB_OK;
}

static pid_t no_next_thread(Dwfl *session, void *unwinder, void **thread_data)
{
    (void)session, (void)unwinder, (void)thread_data;
    return 0;
}

static bool get_thread(Dwfl *session, pid_t thread, void *unwinder, void **thread_data)
{
    (void)session, (void)thread;
    *thread_data = unwinder;
    return true;
}

static bool read_word(Dwfl *session, Dwarf_Addr address, Dwarf_Word *word, void *context)
{
    const struct unwinder *unwinder = context;
    (void)session;
    return pread(unwinder->memory, word, sizeof *word, (off_t)address) == sizeof *word;
}

static bool set_registers(Dwfl_Thread *thread, void *context)
{
    const struct unwinder *unwinder = context;
    dwfl_thread_state_register_pc(thread, unwinder->counter);
    if (unwinder->has_all_registers)
        return dwfl_thread_state_registers(thread, 0, REGISTER_COUNT, unwinder->registers);
    if (unwinder->registers[FRAME_POINTER])
        dwfl_thread_state_registers(thread, FRAME_POINTER, 1, &unwinder->registers[FRAME_POINTER]);
    return dwfl_thread_state_registers(thread, STACK_POINTER, 1,
                                       &unwinder->registers[STACK_POINTER]);
}

struct unwinder *open_unwinder(long pid)
{
    static const Dwfl_Callbacks files = {.find_elf = open_module, .find_debuginfo = no_debug_file};
    static const Dwfl_Thread_Callbacks threads = {.next_thread = no_next_thread,
                                                  .get_thread = get_thread,
                                                  .memory_read = read_word,
                                                  .set_initial_registers = set_registers};
    int memory = open(format("/proc/%ld/mem", pid), O_RDONLY | O_CLOEXEC);
    if (memory < 0)
        return NULL;
    struct unwinder *unwinder = NEW(struct unwinder, pid, memory, .session = dwfl_begin(&files));
    Dwfl *session = unwinder->session;
    if (session && dwfl_linux_proc_report(session, (pid_t)pid) == 0 &&
        dwfl_report_end(session, NULL, NULL) == 0 &&
        dwfl_getmodules(session, set_owner, unwinder, 0) == 0 &&
        dwfl_attach_state(session, NULL, (pid_t)pid, &threads, unwinder))
        return unwinder;
    close_unwinder(unwinder);
    return NULL;
}

void close_unwinder(struct unwinder *unwinder)
{
    dwfl_end(unwinder->session);
    close(unwinder->memory);
}

/* In a stripped file, the nearest symbol before an address is often another function's. */
static const char *function_at(Dwfl_Module *module, Dwarf_Addr address)
{
    GElf_Off offset = 0;
    GElf_Sym symbol;
    const char *name = dwfl_module_addrinfo(module, address, &offset, &symbol, NULL, NULL, NULL);
    return name && offset < symbol.st_size ? until(format("%s", name), "@") : NULL;
}

static int add_frame(Dwfl_Frame *state, void *context)
{
    struct unwinder *unwinder = context;
    Dwarf_Addr address = 0, start = 0;
    bool was_interrupted = false; /* otherwise the address is the one after a call */
    if (!dwfl_frame_pc(state, &address, &was_interrupted))
        return DWARF_CB_ABORT;
    if (was_interrupted && unwinder->starts_at_fault)
        unwinder->frames = (native_frame_list){0};
    address -= !was_interrupted;
    Dwfl_Module *module = dwfl_addrmodule(unwinder->session, address);
    const char *file =
        module ? dwfl_module_info(module, NULL, &start, NULL, NULL, NULL, NULL, NULL) : NULL;
    struct native_frame *frame = PUSH(unwinder->frames, NEW(struct native_frame, 0));
    if (starts_with(file, "/"))
        *frame = (struct native_frame){replace_all(file, " (deleted)", ""),
                                       function_at(module, address), (long)(address - start)};
    return unwinder->frames.count < MOST_FRAMES ? DWARF_CB_OK : DWARF_CB_ABORT;
}

static struct thread_stack *unwind(struct unwinder *unwinder, long thread)
{
    unwinder->frames = (native_frame_list){0};
    dwfl_getthread_frames(unwinder->session, (pid_t)thread, add_frame, unwinder);
    return NEW(struct thread_stack, unwinder->pid, thread, name_of_thread(thread),
               unwinder->frames);
}

struct thread_stack *unwind_stopped(struct unwinder *unwinder, long thread, bool starts_at_fault)
{
    struct user_regs_struct now = {0};
    ptrace(PTRACE_GETREGSET, (pid_t)thread, NT_PRSTATUS, &(struct iovec){&now, sizeof now});
#ifdef __x86_64__
    const Dwarf_Word registers[] = {now.rax, now.rdx, now.rcx, now.rbx, now.rsi, now.rdi,
                                    now.rbp, now.rsp, now.r8,  now.r9,  now.r10, now.r11,
                                    now.r12, now.r13, now.r14, now.r15, now.rip};
    memcpy(unwinder->registers, registers, sizeof registers);
    unwinder->counter = now.rip;
#else
    memcpy(unwinder->registers, now.regs, sizeof now.regs);
    unwinder->registers[STACK_POINTER] = now.sp;
    unwinder->counter = now.pc;
#endif
    /* After a call through a null pointer, the return address is all that there is to go by. */
    if (!unwinder->counter) {
#ifdef __x86_64__
        read_word(NULL, now.rsp, &unwinder->counter, unwinder);
        unwinder->registers[STACK_POINTER] += sizeof(Dwarf_Word);
#else
        unwinder->counter = now.regs[30];
#endif
        unwinder->counter--;
    }
    unwinder->has_all_registers = true;
    unwinder->starts_at_fault = starts_at_fault;
    return unwind(unwinder, thread);
}

/* The file reads "running", or else ends in the stack pointer and the program counter. */
static bool is_in_function(const struct unwinder *unwinder, Dwarf_Addr address)
{
    Dwfl_Module *module = dwfl_addrmodule(unwinder->session, address);
    Dwarf_Addr bias = 0;
    Dwarf_CFI *table = module ? dwfl_module_eh_cfi(module, &bias) : NULL;
    Dwarf_Frame *frame = NULL;
    bool is_found = table && dwarf_cfi_addrframe(table, address - bias - 1, &frame) == 0;
    free(frame);
    return is_found;
}

static bool is_whole(const struct thread_stack *stack)
{
    return stack->frames.count == MOST_FRAMES ||
           ANY(frame, stack->frames, equal(frame->function, "__libc_start_main"));
}

/* /proc gives no frame pointer, and some functions cannot be unwound without it. It points just
 * below a return address, so this tries such places on the stack until one leads back to main. */
static struct thread_stack *unwind_with_guessed_frame(struct unwinder *unwinder, long thread)
{
    Dwarf_Word place = unwinder->registers[STACK_POINTER], next;
    for (int words = 0, guesses = 0; words < WORDS_SEARCHED && guesses < MOST_GUESSES &&
                                     read_word(NULL, place + sizeof next, &next, unwinder);
         words++, place += sizeof next) {
        if (!is_in_function(unwinder, next))
            continue;
        guesses++;
        unwinder->registers[FRAME_POINTER] = place;
        struct thread_stack *stack = unwind(unwinder, thread);
        if (is_whole(stack))
            return stack;
    }
    return NULL;
}

struct thread_stack *unwind_blocked(struct unwinder *unwinder, long thread)
{
    const char *path = format("/proc/%ld/task/%ld/syscall", unwinder->pid, thread),
               *before = read_text(&this_machine, path);
    string_list fields = split(before, " ");
    if (fields.count < 3)
        return NULL;
    unwinder->registers[STACK_POINTER] = strtoull(fields.items[fields.count - 2], NULL, 16);
    unwinder->counter = strtoull(LAST(fields), NULL, 16);
    unwinder->has_all_registers = unwinder->starts_at_fault = false;
    unwinder->registers[FRAME_POINTER] = 0;
    struct thread_stack *stack = unwind(unwinder, thread);
    if (thread == unwinder->pid && !is_whole(stack))
        stack = unwind_with_guessed_frame(unwinder, thread) ?: stack;
    /* If it has moved meanwhile, the frames may be of two stacks. */
    return equal(before, read_text(&this_machine, path)) ? stack : NULL;
}
