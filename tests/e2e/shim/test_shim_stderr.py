"""Copying standard error changes nothing, and misses little."""

import signal

import pytest

INCLUDES = "#include <assert.h>\n#include <sys/uio.h>\n#include <wchar.h>\n"
WRITERS = r"""
    write(2, "a", 1);
    writev(2, (struct iovec[]){{"b", 1}, {NULL, 0}, {"c", 1}}, 3);
    fputs(arguments[1], stderr), fputs_unlocked(arguments[1], stderr);
    fwrite(arguments[1], 1, 1, stderr), fwrite_unlocked(arguments[1], 1, 1, stderr);
    fputc('e', stderr), putc('f', stderr), putc_unlocked('g', stderr);
    fprintf(stderr, "%d %.1f %s %2000d\n", count, 0.5 * count, arguments[1], count);
    fprintf(stderr, "%d %.1f\n", count, 0.5 * count);
    dprintf(2, "%d %.1f\n", count, 0.5 * count);
    say("%s\n", arguments[1]);
    errno = ENOENT, perror("open");
    fprintf(stdout, "%d %.1f\n", count, 0.5 * count), dprintf(1, "%.1f\n", 0.5 * count);
"""
SAY = r"""#include <stdarg.h>
void say(const char *format, ...) {
    va_list list;
    va_start(list, format), vfprintf(stderr, format, list), va_end(list);
    va_start(list, format), vdprintf(2, format, list), va_end(list);
}"""


def recorded_stderr(shop, **fields):
    return "".join(record["text"] for record in shop.events("output", **fields))


@pytest.mark.parametrize(
    "flags", [["-O0"], ["-O2", "-D_FORTIFY_SOURCE=2"]], ids=["plain", "fortified"]
)
def test_every_way_of_writing_is_recorded_once(shop, flags):
    done = shop.unchanged(shop.main(WRITERS, INCLUDES + SAY, flags=flags), "dé")
    assert recorded_stderr(shop).encode() == done.stderr.encode(errors="surrogateescape")


def test_results_and_errno_are_the_real_ones(shop):
    body = r"""int seen = 0;
        errno = EACCES;
        CHECK(fprintf(stderr, "%m%n %d\n", &seen, 7) == seen + 3 && seen > 0 && errno == EACCES);
        CHECK(fprintf(stderr, "%.0s", arguments[0]) == 0);
        CHECK(write(2, (void *)8, 4) == -1 && errno == EFAULT);
        flockfile(stderr), fprintf(stderr, "%d\n", count), funlockfile(stderr);
        dup2(open("/dev/null", O_WRONLY), 2);
        CHECK(write(2, (void *)8, 4) == 4);
        CHECK(write(2, mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 9) == 9);
        CHECK(writev(2, (struct iovec[]){{(void *)8, 4}}, 1) == 4);
        dup2(open("/dev/full", O_WRONLY), 2);
        CHECK(fprintf(stderr, "%d\n", 1) == -1 && errno == ENOSPC && ferror(stderr));
        close(2);
        CHECK(write(2, "x\n", 2) == -1 && errno == EBADF && open("/dev/null", O_RDONLY) == 2);"""
    shop.unchanged(shop.main(body, INCLUDES), watch_files=False)


def test_wide_and_buffered_streams_keep_their_ways(shop):
    body = r"""if (count > 1) fwide(stderr, 1); else setvbuf(stderr, NULL, _IOFBF, 4096);
        printf("%d\n", fprintf(stderr, "%d first\n", count));
        write(2, "second\n", 7);"""
    program = shop.main(body, INCLUDES)
    assert shop.unchanged(program).stderr == "second\n1 first\n"
    assert shop.unchanged(program, "wide").stdout == "-1\n"


def test_later_preload_gets_the_very_call(shop):
    other = shop.module(
        "other.so", 'int fprintf(FILE *f, const char *s, ...) { return puts("mine"); }'
    )
    program = shop.main('fprintf(stderr, "%d", count), fprintf(stdout, "%d", count);')
    assert shop.unchanged(program, env={"LD_PRELOAD": other}).stdout == "mine\nmine\n"


def test_flood_keeps_its_start_and_its_end(shop):
    body = r"""for (int i = 0; i < 100000; i++) fprintf(stderr, "line %d\n", i);"""
    done = shop.unchanged(shop.main(body))
    *start, end = shop.events("output")
    assert done.stderr.startswith("".join(record["text"] for record in start))
    assert end["text"] == done.stderr[end["at"] :] and len(end["text"]) == 8192
    assert len(start) < 70 and start[-1]["more"] and "more" not in end


def test_progress_bar_pushes_nothing_out(shop):
    body = r"""for (int i = 0; i < 200000; i++)
        fprintf(stderr, i == 99999 ? "\nwarning %d\n" : "\r%d steps", i);
        raise(SIGKILL);"""
    shop.unchanged(shop.main(body), status=-signal.SIGKILL)
    assert recorded_stderr(shop) == "\nwarning 99999\n"


@pytest.mark.parametrize(
    ("ending", "status"),
    [("abort()", -6), ("assert(!count)", -6), ("_exit(3)", 3), ('execlp("true", "true", NULL)', 0)],
)
def test_last_line_after_a_flood_is_kept(shop, ending, status):
    body = rf"""for (int i = 0; i < 9999; i++) fprintf(stderr, "line %d\n", i);
        fputs("last words\n", stderr), {ending};"""
    shop.unchanged(shop.main(body, INCLUDES), status=status)
    assert "line 9998\nlast words\n" in recorded_stderr(shop)
    assert ("Assertion `!count' failed" in recorded_stderr(shop)) == ("assert" in ending)


def test_threads_lose_no_line(shop):
    talk = r'void *talk(void *line) { for (int i = 0; i < 50; i++) write(2, "0123456789\n", 11); }'
    body = """pthread_t threads[8];
        for (int i = 0; i < 8; i++) pthread_create(threads + i, NULL, talk, NULL);
        for (int i = 0; i < 8; i++) pthread_join(threads[i], NULL);"""
    shop.unchanged(shop.main(body, talk))
    assert len(recorded_stderr(shop)) == 8 * 50 * 11


def test_fork_has_only_its_own_output(shop):
    body = r"""write(2, "parent", 6);
        if (!fork()) write(2, "child\n", 6), _exit(1);
        wait(NULL);"""
    shop.unchanged(shop.main(body))
    assert recorded_stderr(shop, pid=shop.events("fork")[0]["pid"]) == "child\n"


def test_system_program_is_recorded_only_if_it_fails(shop):
    script = "echo quiet >&2; gcc /absent; /bin/bash -c loud; true"
    shop.unchanged("/bin/bash", "-c", script)
    assert (
        "/absent" in recorded_stderr(shop)
        and "loud" in recorded_stderr(shop)
        and "quiet" not in recorded_stderr(shop)
    )


def test_copying_can_be_switched_off(shop):
    shop.unchanged(shop.main('perror("x"); return 1;'), status=1, env={"CUDATRACE_OUTPUT": 0})
    assert shop.events("exit") and not shop.events("output")


def test_strict_sandbox_may_still_write(shop):
    before = "#include <linux/seccomp.h>\n#include <sys/prctl.h>\n#include <sys/syscall.h>"
    body = r"""write(2, "before\n", 7);
        CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT) == 0);
        write(2, "inside\n", 7), fprintf(stderr, "%d\n", count);
        syscall(SYS_exit, 0);"""
    program = shop.main(body, before)
    if shop.run(program).returncode == 90:
        pytest.skip("this process has a seccomp filter already, so it cannot take the strict mode")
    shop.unchanged(program)
    assert recorded_stderr(shop) == "before\n" and shop.events("output")[-1]["more"]


def test_text_that_the_kernel_refuses_is_not_read(shop):
    body = r"""char *page = mmap(NULL, 4096, 3, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        write(2, strcpy(page, "once\n"), 5), munmap(page, 4096);
        CHECK(write(2, page, 5) == -1 && errno == EFAULT);"""
    shop.unchanged(shop.main(body))
    assert recorded_stderr(shop) == "once\n"


def test_librarys_own_dprintf_is_its_own_from_the_start(shop):
    source = """int dprintf(int level, const char *text, ...) { return puts(text); }
    __attribute__((constructor)) void start(void) { dprintf(2, "%d", 1); }"""
    library = shop.module("libown.so", source)
    assert shop.unchanged(shop.main("", needs=[library], rpath=str(shop.root))).stdout == "%d\n"


def test_thread_sanitizer_sees_no_race(shop):
    talk = 'void *talk(void *unused) { for (int i = 0; i < 9; i++) perror("x"); }'
    body = """pthread_t thread;
        pthread_create(&thread, NULL, talk, NULL), talk(NULL), pthread_join(thread, NULL);"""
    program = shop.main(body, talk, flags=["-fsanitize=thread"])
    if shop.run(program).returncode:
        pytest.skip("ThreadSanitizer does not run on this kernel")
    assert shop.preloaded(program).returncode == 0


REDIRECTIONS = {
    "dup2": "dup2(open(path, O_WRONLY | O_CREAT, 0600), 2)",
    "dup3": "dup3(open(path, O_WRONLY | O_CREAT, 0600), 2, 0)",
    "close": "close(2), open(path, O_WRONLY | O_CREAT, 0600)",
    "freopen": 'freopen(path, "w", stderr), setbuf(stderr, NULL)',
}


def redirecting(shop, redirection, lines_before):
    return shop.main(rf"""int saved = dup(2); char *path = arguments[1];
        for (int i = 0; i < {lines_before}; i++) write(2, "\n", 1);
        {redirection};
        write(2, "secret\n", 7), fprintf(stderr, "secret %d\n", count);
        dup2(saved, 2), write(2, "shown\n", 6);""")


@pytest.mark.parametrize("way", REDIRECTIONS)
def test_text_for_the_null_device_is_not_kept(shop, way):
    shop.unchanged(redirecting(shop, REDIRECTIONS[way], 1000), "/dev/null")
    assert recorded_stderr(shop).strip() == "shown"


def test_redirection_by_a_raw_system_call_is_noticed(shop):
    raw = "syscall(SYS_dup3, open(path, O_WRONLY), 2, 0)"
    shop.unchanged(redirecting(shop, f"\n#include <sys/syscall.h>\n{raw}", 3), "/dev/null")
    assert recorded_stderr(shop).strip() == "shown"


def test_text_for_another_file_is_marked(shop):
    shop.unchanged(redirecting(shop, REDIRECTIONS["dup2"], 1000), shop / "log")
    last = shop.events("output")[-1]
    assert (
        recorded_stderr(shop)[last["redirected_at"] : last["redirected_end"]]
        == "secret\nsecret 2\n"
    )
