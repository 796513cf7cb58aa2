"""A program with little stack, closed descriptors or a seccomp filter runs as it does untraced."""

import os
import re

import pytest

from workshop import ROOT

GUARDED_STACK = """#include <sys/auxv.h>
#include <ucontext.h>
stack_t guarded(size_t size) {
    char *memory = mmap(NULL, 1 << 17, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(memory + (1 << 16), 1 << 16, PROT_READ | PROT_WRITE);
    return (stack_t){memory + (1 << 16), 0, size};
}"""
DEEDS = {
    "write": (r'write(2, "caught\n", 7)', 0, "output"),
    "_exit": ("_exit(4)", 4, "exit"),
    "exec": ('execve("/bin/true", (char *[]){"true", NULL}, environ)', 0, "exec"),
    "failed exec": ('execve("/absent", (char *[]){"true", NULL}, environ)', 0, "exec_failed"),
}
STACKS = {
    "signal": """stack_t stack = guarded(getauxval(AT_MINSIGSTKSZ) + 720);
        CHECK(!sigaltstack(&stack, NULL));
        sigaction(SIGUSR1, &(struct sigaction){.sa_handler = act, .sa_flags = SA_ONSTACK}, NULL);
        raise(SIGUSR1);""",
    "coroutine": """ucontext_t inner, outer;
        getcontext(&inner), inner.uc_stack = guarded(1024), inner.uc_link = &outer;
        makecontext(&inner, act, 0), swapcontext(&outer, &inner);""",
}


@pytest.mark.parametrize("stack", STACKS)
@pytest.mark.parametrize("deed", DEEDS)
def test_hook_on_a_small_stack(shop, deed, stack):
    call, status, event = DEEDS[deed]
    before = f"{GUARDED_STACK}\nvoid act() {{ {call}; }}"
    shop.unchanged(shop.main(STACKS[stack], before, flags=["-Wl,-z,now"]), status=status)
    assert shop.events(event)


@pytest.mark.parametrize("closed", [[0], [1], [0, 1]])
def test_no_file_of_the_shims_takes_a_closed_standard_descriptor(shop, closed):
    before = """static volatile int stop, was_open;
        void *watch(void *unused) {
            while (!stop)
                for (int number = 0; number < 2; number++)
                    was_open |= (CLOSED >> number & 1) && (!write(number, "", 0) || !read(number, "", 0));
        }
        void *load(void *unused) {
            for (int i = 0; i < 100; i++) execl("/absent", "absent", NULL);
        }"""
    body = """pthread_t threads[3];
        for (int number = 0; number < 2; number++) if (CLOSED >> number & 1) close(number);
        for (int i = 0; i < 3; i++) pthread_create(threads + i, NULL, i ? load : watch, NULL);
        pthread_join(threads[1], NULL), pthread_join(threads[2], NULL);
        stop = 1, pthread_join(threads[0], NULL);
        return was_open + 2 * (open("/dev/null", O_RDONLY) != __builtin_ctz(CLOSED));"""
    program = shop.main(body, before, flags=[f"-DCLOSED={sum(1 << n for n in closed)}"])
    shop.unchanged(program, watch_files=False)
    assert len(shop.events("exec_failed")) == 200


def documented_calls():
    manual = (ROOT / "docs/how-it-works.md").read_text()
    return set(re.findall(r"`(\w+)`", manual.split("### System calls")[1].split("\n#")[0]))


def confined(shop, allowed):
    """A command prefix: a seccomp filter that kills the process for any other call."""
    rules = "".join(
        f"\n#ifdef SYS_{name}\nBPF_JUMP(BPF_JMP | BPF_JEQ, SYS_{name}, 0, 1),"
        " BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW),\n#endif\n"
        for name in sorted(allowed)
    )
    headers = "linux/filter.h linux/seccomp.h sys/prctl.h sys/syscall.h".split()
    body = f"""struct sock_filter code[] = {{BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0), {rules}
            BPF_STMT(BPF_RET, SECCOMP_RET_KILL_PROCESS)}};
        CHECK(!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
        CHECK(!prctl(PR_SET_SECCOMP, 2, &(struct sock_fprog){{sizeof code / sizeof *code, code}}));
        execvp(arguments[1], arguments + 1);"""
    return [shop.main(body, "".join(f"#include <{name}>\n" for name in headers), "bin/confine")]


def test_inherited_filter_needs_to_allow_only_the_documented_calls(shop):
    of_glibc = """access faccessat arch_prctl brk getrandom mprotect rseq set_robust_list
        set_tid_address statx"""
    assert not {"process_vm_readv", "msync", "madvise", "close_range"} & documented_calls()
    helper = shop.library("lib/libhelper.so", ["help"])
    plugin = shop.library("lib/libcudart.so.12", ["cudaFree"], needs=[helper], rpath="$ORIGIN")
    body = """void *handle = dlopen(arguments[1], RTLD_NOW);
        CHECK(dlsym(handle, "cudaFree") && !dlclose(handle));
        execl("/absent", "absent", NULL), write(2, "no exec\\n", 8);
        return 3;"""
    shim = shop.install(None)
    shop.program("installed/cudatrace", 'int main() { return open("reported", 0100, 0600) < 0; }')
    wrapper = confined(shop, documented_calls() | set(of_glibc.split()))
    done = shop.run(*wrapper, "env", f"LD_PRELOAD={shim}", shop.main(body), plugin)
    assert done.returncode == 3 and (shop / "reported").exists()
    assert "libhelper.so" in shop.objects() and shop.events("unloaded")


@pytest.mark.parametrize("name", [b"caf\xe9", b"a\tb", b"two\nlines", b"it's 100% \\n"])
def test_printed_command_names_the_trace_in_any_directory(shop, name):
    directory = shop / os.fsdecode(name)
    done = shop.preloaded(shop.loader(), shop.cudart(), env={"CUDATRACE_DIR": directory})
    command = re.search("cudatrace report '.*", done.stderr)[0]
    named = shop.run("sh", "-c", f'cudatrace() {{ printf %s "$2"; }}; {command}').stdout
    assert [named] == [str(path) for path in directory.glob("*.jsonl")]
