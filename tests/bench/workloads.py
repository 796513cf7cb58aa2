"""The source of the programs that bench.py measures."""

LOOKUPS = r"""
#include <dlfcn.h>
#include <stdio.h>
#include <time.h>
int main(int count, char **arguments) {
    void *library = dlopen(arguments[1], RTLD_NOW);
    struct timespec start, end;
    clock_gettime(CLOCK_MONOTONIC, &start);
    for (int i = 0; i < atoi(arguments[2]); i++) if (!dlsym(library, "cudaGetDeviceCount")) return 1;
    clock_gettime(CLOCK_MONOTONIC, &end);
    printf("%f\n", end.tv_sec - start.tv_sec + (end.tv_nsec - start.tv_nsec) / 1e9);
}
"""
WRITES = r"""
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>
int main(int count, char **arguments) {
    static const char line[] = "step 123456: loss 0.1234, learning rate 0.0003, 5120 tokens a second\n";
    int descriptor = arguments[1][0] == 'o' ? 9 : 2;
    struct timespec start, end;
    dup2(descriptor == 2 ? memfd_create("log", 0) : open("/dev/null", O_WRONLY), descriptor);
    clock_gettime(CLOCK_MONOTONIC, &start);
    for (int i = 0; i < 1000000; i++) {
        if (arguments[1][0] == 'f') fprintf(stderr, "step %d: loss %d, 5120 tokens a second\n", i, i % 9);
        else write(descriptor, line, sizeof line - 1);
    }
    clock_gettime(CLOCK_MONOTONIC, &end);
    printf("%f\n", end.tv_sec - start.tv_sec + (end.tv_nsec - start.tv_nsec) / 1e9);
}
"""
RACE_AT_EXIT = r"""
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
static int word, *volatile data = &word;
__attribute__((destructor)) static void release(void) { data = NULL; }
static void *work(void *unused) { for (;; usleep(1000)) *(volatile int *)data = 1; }
int main(int count, char **arguments) {
    pthread_t thread;
    dlopen(arguments[1], 2);
    pthread_create(&thread, NULL, work, NULL);
    usleep(atoi(arguments[2]));
    puts("results");
}
"""
SLOW_START = r"""
#include <time.h>
__attribute__((constructor)) static void spin(void) {
    for (clock_t start = clock(); clock() - start < 300;);
}
"""
LAUNCHES = r"""
#include <chrono>
#include <cstdio>
__global__ void nothing() {}
int main() {
    double least = 1e9;
    for (int round = 0; round < 5; round++) {
        auto start = std::chrono::steady_clock::now();
        for (int i = 0; i < 100000; i++) nothing<<<1, 1>>>();
        if (cudaDeviceSynchronize()) return 1;
        least = fmin(least, std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
    }
    printf("%f\n", least);
}
"""
JIT_MODULE = """#include <dlfcn.h>
void *f(void) { return dlsym(dlopen("libcudart.so.12", RTLD_LAZY), "cudaFree"); }
"""
TRAINING = """
import time, torch
model = torch.nn.Sequential(torch.nn.Conv2d(3, 16, 3), torch.nn.Flatten(), torch.nn.Linear(14400, 10)).cuda()
optimizer, x = torch.optim.SGD(model.parameters(), 1e-4), torch.randn(32, 3, 32, 32).cuda()
def steps(count):
    start = time.perf_counter()
    for _ in range(count):
        optimizer.zero_grad(); model(x).square().mean().backward(); optimizer.step()
    torch.cuda.synchronize()
    return time.perf_counter() - start
steps(100)
print(min(steps(200) for _ in range(5)))
"""
LOADED_TRAINING = """
import torch
device, steps = ("cuda", 2000) if torch.cuda.is_available() else ("cpu", 300)
model = torch.nn.Sequential(torch.nn.Conv2d(3, 16, 3), torch.nn.Flatten(), torch.nn.Linear(14400, 10)).to(device)
optimizer, data = torch.optim.SGD(model.parameters(), 1e-4), torch.randn(3200, 3, 32, 32)
for epoch in range(steps // 100):
    for x in torch.utils.data.DataLoader(data, 32, num_workers=2):
        optimizer.zero_grad(); model(x.to(device)).square().mean().backward(); optimizer.step()
"""
SHIM_MEMORY = """
import re, torch
parts = re.split(r"\\n(?=[0-9a-f]+-)", open("/proc/self/smaps").read())
last = max(i for i, part in enumerate(parts) if "libcudatrace" in part)
own = [part for part in parts if "libcudatrace" in part] + [parts[last + 1]]  # and its .bss
print(sum(int(re.search(r"Rss: +(\\d+)", part)[1]) for part in own))
"""


TRACEBACK = 'Traceback (most recent call last):\n  File "/site-packages/a/b.py", line 1, in f\n'
STACK_TRACES = {
    "chained exceptions": TRACEBACK
    + "ValueError: x\nThe above exception was the direct cause of the following exception:\n",
    "nested tracebacks": TRACEBACK + "ValueError: in a worker:\n",
    "an exception group": "+-+---- 1 ----\n" + TRACEBACK + "ValueError: x\n",
    "pytest's failures": "___ test ___\na.py:1: in f\nE   ValueError: x\nsize = 1\n",
    "rich's boxes": "╭── Traceback (most recent call last) ──╮\n│ /a.py:1 in f │\n│ /aaaa │\n",
    "Java's causes": "Caused by: a.BError: x\n at a.b(C.java:1)\n",
    "a compiler's errors": "a.c:1:1: error: x\n",
}

BARE_START = r"""
#include <dlfcn.h>
#include <stdio.h>
#include <time.h>
static double now(void) { struct timespec t; clock_gettime(CLOCK_MONOTONIC, &t); return t.tv_sec + t.tv_nsec / 1e9; }
int main() {
    double start = now();
    void *driver = dlopen("libcuda.so.1", RTLD_LAZY), *context;
    if (((int (*)(int))dlsym(driver, "cuInit"))(0)) return 1;
    if (((int (*)(void **, int))dlsym(driver, "cuDevicePrimaryCtxRetain"))(&context, 0)) return 1;
    printf("%f\n", now() - start);
}
"""
