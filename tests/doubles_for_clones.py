"""For tests of fix --packages: an environment whose Python and installers are doubles that take no
time, and a library that makes cudatrace's own system calls fail."""

import re
import shlex

from packages import conda_package
from workshop import LOADER

# Tells its prefix for -c, unless a variable adds code to it, runs the installer for -m, and is
# LOADER otherwise.
PYTHON = (
    LOADER.replace("main(", "load(")
    + r"""
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
int main(int count, char **words) {
    char *prefix = dirname(dirname(strdup(words[0])));
    if (!strcmp(words[1], "-c") && (getenv("LD_PRELOAD") || getenv("PYTHONPATH"))) return 1;
    if (!strcmp(words[1], "-c")) return dprintf(3, "%s", getenv("FIXED_PREFIX") ?: prefix) < 0;
    if (strcmp(words[1], "-m")) return load(count, words);
    setenv("prefix", prefix, 1);
    asprintf(&words[2], "%s/doubles/pip", getenv("SHOP"));
    return execv(words[2], words + 2);
}
"""
)

# pip, uv or conda. It notes each call in `calls`, answers questions from `settings`, runs `hook`,
# and copies index/NAME into the prefix if an argument holds NAME.
INSTALLER = r"""#!/bin/sh
PATH=/usr/bin:/bin; cd "$SHOP" || exit
echo "${0##*/} $*${LD_PRELOAD+ with a preload}" >> calls
case "$0 $*" in *"/pip config list" | *"/uv pip install --show-settings"*) exec cat settings;; esac
for word; do
    case $last in -p) prefix=$word;; --python) prefix=${word%/bin/*};; esac; last=$word
done
case $prefix in "$SHOP"/*) ;; *) exit 1;; esac
[ ! -e hook ] || . ./hook
for name in $(ls index); do case "$*" in *$name*) cp -r index/$name/. "$prefix";; esac; done
"""

# From the moment that cudatrace asks for the clone's directory, the call FAILS fails: on the path
# that ends in FAILS_AT, or, for fork and pipe2, at that turn. The other variables describe the disk.
FAULTY_SYSTEM = r"""
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/fs.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/statvfs.h>
#define REAL(name) ((long (*)(long, long, long, long))dlsym(RTLD_NEXT, #name))
#define CALL(name, a, b, c, d) REAL(name)((long)(a), (long)(b), (long)(c), (long)(d))
static int is_cloning, turn, pauses, child;
static long number(const char *name) { return is_cloning && getenv(name) ? atol(getenv(name)) : 0; }
static int is(const char *call) { return is_cloning && !strcmp(getenv("FAILS") ?: "", call); }
static int fails(const char *call, const char *path) {
    const char *end = getenv("FAILS_AT") ?: "";
    return is(call) && strlen(path) >= strlen(end) && !strcmp(path + strlen(path) - strlen(end), end);
}
static int fails_on(const char *call, int file) {
    char link[64], path[4096] = "";
    sprintf(link, "/proc/self/fd/%d", file);
    return is(call) && readlink(link, path, sizeof path - 1) > 0 && fails(call, path);
}
static int refuse(int error) { errno = error; return -1; }
char *mkdtemp(char *name) {
    is_cloning |= strstr(name, "-clone-") != NULL;
    return is("mkdtemp") && refuse(EDQUOT) ? NULL : (char *)CALL(mkdtemp, name, 0, 0, 0);
}
int mkdir(const char *path, mode_t mode) {
    return fails("mkdir", path) ? refuse(EDQUOT) : CALL(mkdir, path, mode, 0, 0);
}
int open(const char *path, int flags, ...) {
    __builtin_va_list rest;
    __builtin_va_start(rest, flags);
    if (flags & O_CREAT && fails("open", path)) return refuse(EDQUOT);
    return CALL(open, path, flags, __builtin_va_arg(rest, int), 0);
}
int close(int file) {
    int is_lost = fails_on("close", file) && fcntl(file, F_GETFL) & O_WRONLY;
    return (int)CALL(close, file, 0, 0, 0) ?: is_lost ? refuse(EDQUOT) : 0;
}
long read(int file, void *data, size_t size) {
    return fails_on("read", file) ? refuse(EIO) : CALL(read, file, data, size, 0);
}
long write(int file, const void *data, size_t size) {
    return CALL(write, file, data, fails_on("write", file) ? 1 : size, 0);
}
long sendfile(int to, int from, void *offset, long size) {
    if (number("ENDS_JOB") && !turn++)
        CALL(usleep, 50000, 0, 0, 0), child > 0 && kill(child, SIGTERM), raise(SIGTERM);
    return fails_on("sendfile", to) ? refuse(EDQUOT) : CALL(sendfile, to, from, offset, size);
}
int futimens(int file, const struct timespec times[2]) {
    return fails_on("futimens", file) ? refuse(EIO) : CALL(futimens, file, times, 0, 0);
}
int ioctl(int file, unsigned long request, long from) {
    if (request != FICLONE) return CALL(ioctl, file, request, from, 0);
    return number("SHARES") && sendfile(file, from, NULL, 1 << 30) >= 0 ? 0 : refuse(EOPNOTSUPP);
}
int fstatvfs(int file, struct statvfs *disk) {
    *disk = (struct statvfs){.f_frsize = 4096, number("DISK") / 4096, .f_bavail = number("FREE") / 4096};
    return is("fstatvfs") ? refuse(ENOSYS) : 0;
}
struct dirent *readdir(DIR *listing) {
    struct dirent *entry = (void *)CALL(readdir, listing, 0, 0, 0);
    if (entry && number("HIDES_TYPES")) entry->d_type = DT_UNKNOWN;
    return entry;
}
int pipe2(int *ends, int flags) {
    return is("pipe2") && ++turn == number("FAILS_AT") ? refuse(EMFILE) : CALL(pipe2, ends, flags, 0, 0);
}
int fork(void) {
    return child = is("fork") && ++turn == number("FAILS_AT") ? refuse(EAGAIN) : CALL(fork, 0, 0, 0, 0);
}
int remove(const char *path) {
    return pauses < number("BUSY_FOR_PAUSES") ? refuse(EBUSY) : CALL(remove, path, 0, 0, 0);
}
int usleep(unsigned time) {
    if (is_cloning && ++pauses) close(creat("pause", 0600));
    return CALL(usleep, time, 0, 0, 0);
}
"""

# The soname, a symbol that only the newer release has, and the installed release.
LIBRARIES = {
    "nvjitlink": ("libnvJitLink.so.12", "__nvJitLinkComplete_12_4", "12.1.105"),
    "cudnn": ("libcudnn.so.9", "cudnnNew", "9.0.0.312"),
    "cublas": ("libcublas.so.12", "cublasNew", "12.1.3.1"),
}


def faulty(shop, **faults):
    return {"LD_PRELOAD": shop.library("faults.so", source=FAULTY_SYSTEM), **faults}


def clones(shop):
    return [*shop.root.glob(".cudatrace-clone-*"), *shop.traces.glob(".cudatrace-clone-*")]


def without_clone_path(text):
    return re.sub(r"/[^\s:=!]*/\.cudatrace-clone-\w+/env", "CLONE", text)


class Environment:
    """Its `module` does not load until nvJitLink is upgraded. PATH has only the test's own tools."""

    def __init__(self, shop, name="env", *, is_conda=False, settings="home = /usr/bin\n"):
        self.shop, self.prefix, self.is_conda = shop, shop / name, is_conda
        self.site = self.prefix / ("lib" if is_conda else "lib/python3.11/site-packages")
        self.python = shop.program(self.prefix / "bin/python", PYTHON)
        shop.environment |= {"SHOP": shop.root, "PATH": shop / "tools", "CUDATRACE_LOG": "off"}
        shop.write("doubles/pip", INSTALLER).chmod(0o755), shop.write("settings", "")
        if is_conda:
            self.tool("conda")
        else:
            shop.write(self.prefix / "pyvenv.cfg", settings)
            (self.site / "pip").mkdir(parents=True)
        self.module = self.outdated("nvjitlink")

    def tool(self, name):
        self.shop.write(f"tools/{name}", INSTALLER).chmod(0o755)

    def outdated(self, name):
        """Installs an old release of the library. Returns a module that needs the one in the index."""
        soname, symbol, version = LIBRARIES[name]
        old = self.shop.library(self.site / soname)
        self.shop.library(f"index/{name}/{old.relative_to(self.prefix)}", [symbol])
        if self.is_conda:
            conda_package(self.shop, f"lib{name} {version}", old)
        else:
            self.shop.wheel(self.site, f"nvidia_{name}_cu12-{version}", old)
        module = self.site / f"uses_{name}.so"
        return self.shop.library(module, calls=[symbol], needs=[old], runpath="$ORIGIN")

    def overwritten(self, name):
        """As `outdated`, but the old file is from the wheel for CUDA 11, which wrote over the right one."""
        module, library = self.outdated(name), self.site / LIBRARIES[name][0]
        self.shop.library(library, source="char other[9999] = {1};")
        self.shop.wheel(self.site, f"nvidia_{name}_cu11-{LIBRARIES[name][2]}", library)
        return module

    def fix(self, then="", *words, preloads=(), **options):
        """The command loads the module and, if it can, goes on with the shell commands `then`."""
        command = [self.python, *preloads, self.module]
        if then:
            script = f"{shlex.join(map(str, command))} || exit; PATH=/usr/bin:/bin; {then}"
            command = ["/bin/sh", "-c", script, "sh", *words]
        options["wrapper"] = ["/usr/bin/env", *options.get("wrapper", ())]
        if options["wrapper"][1:]:
            options["env"] = {"PATH": "/usr/bin:/bin", **options.get("env", {})}
        options |= {"start_new_session": True, "timeout": 20}
        report = self.shop.report("fix", "--packages", "--", *command, **options)
        report.stderr = " ".join(report.stderr.split())
        assert not clones(self.shop)
        return report

    def shown(self, commands, *words, **options):
        """What the shell commands print in the clone's top directory, on one line."""
        report = self.fix(f'cd "$(dirname {self.python})/.."; {commands}', *words, **options)
        assert report.status == 0, report.stderr
        return without_clone_path(" ".join(report.stdout.split()))

    def refusal(self, **options):
        report = self.fix(**options)
        assert report.status == 1 and "not proved, because" in report.stderr, report.stderr
        return report.stderr

    def calls(self):
        log = self.shop / "calls"
        return without_clone_path(log.read_text()).splitlines() if log.exists() else []

    def installed(self):
        return re.findall(r"install .*?nvidia-(\w+)", "\n".join(self.calls()))
