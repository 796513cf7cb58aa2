/* What CUDA, its tools and the frameworks print. */
#include "explain/log_rules.h"
#include "knowledge/frameworks.h"

#define DRIVER "libcuda.so.1"

/* Phrases are separated by "|". Several codes mean that the text cannot decide. */
// clang-format off
static const struct {
    const char *phrases, *codes, *library, *summary, *how_to_tell;
} messages[] = {
    {"CUDA driver is a stub library|CUDA_ERROR_STUB_LIBRARY|cudaErrorStubLibrary", "stub-driver", DRIVER, "the toolkit's stub was loaded in place of the driver (error 34)", NULL},
    {"Driver/library version mismatch|does not match DSO version", "kernel-module-mismatch", DRIVER, "the driver's libraries do not match the running kernel module", NULL},
    {"forward compatibility was attempted|COMPAT_NOT_SUPPORTED_ON_DEVICE|cudaErrorCompatNotSupportedOnDevice", "compat-mismatch", DRIVER,
     "a libcuda that is newer than the kernel module was loaded, and this GPU has no forward compatibility (error 804); if the driver was just upgraded, reboot", NULL},
    {"unsupported display driver / cuda driver combination|SYSTEM_DRIVER_MISMATCH|cudaErrorSystemDriverMismatch", "compat-mismatch kernel-module-mismatch", DRIVER,
     "libcuda does not match the kernel module (error 803)", "if nvidia-smi works, look for a compat folder in LD_LIBRARY_PATH or ldconfig -p; if it fails too, reboot"},
    {"libcuda.so.1, needed by", "no-driver not-on-path", DRIVER, "the linker did not find the driver, which a build does not need",
     "on a machine that only builds, link with -Wl,--allow-shlib-undefined; otherwise see whether ldconfig -p lists libcuda.so.1"},
    {"cannot find -lcuda:|cannot find -lcuda ", "missing-link no-driver", "libcuda.so", "the linker did not find libcuda.so, the driver's name without a number",
     "if ldconfig -p lists libcuda.so.1, only the link is missing; to build, the toolkit's stubs folder in LIBRARY_PATH will do too"},
    {"device kernel image is invalid|CUDA_ERROR_INVALID_IMAGE", "driver-too-old no-kernel-image", NULL, "the driver refused a compiled kernel (error 200)",
     "if nvidia-smi shows a lower CUDA major than that of the compiler, such as Triton's own ptxas, driver-too-old"},
    {"unsatisfied condition: cuda>=", "driver-too-old", DRIVER, "the container's image asks for a newer CUDA than the host's driver supports", NULL},
    {"NVIDIA driver on your system is too old", "driver-too-old compat-mismatch", DRIVER, "the libcuda that loaded is older than this build of PyTorch needs",
     "if nvidia-smi shows the same CUDA version as the message, driver-too-old; if a higher one, an old compat folder is on the path"},
    {"driver version is insufficient|cudaErrorInsufficientDriver", "driver-too-old no-driver compat-mismatch stub-driver", DRIVER,
     "the runtime found no driver that is new enough (error 35); it says the same when it finds none at all",
     "if nvidia-smi fails, no-driver; if it shows a lower CUDA major than the program's, driver-too-old; otherwise another libcuda is on the path"},
    {"Found no NVIDIA driver on your system", "no-driver", DRIVER, "the program found no NVIDIA driver", NULL},
    {"system not yet initialized|CUDA_ERROR_SYSTEM_NOT_READY|cudaErrorSystemNotReady", "fabric-manager", DRIVER, "the GPUs are not ready (error 802): Fabric Manager is not running", NULL},
    {"Cannot re-initialize CUDA in forked subprocess", "fork-after-init", DRIVER, "a forked process used CUDA after its parent had started it", NULL},
    {"no kernel image is available|CUDA_ERROR_NO_BINARY_FOR_GPU|cudaErrorNoKernelImageForDevice|is not compatible with the current PyTorch installation", "no-kernel-image", NULL,
     "the program has no code for this GPU (error 209)", NULL},
    {"PTX was compiled with an unsupported toolchain|UNSUPPORTED_PTX_VERSION|cudaErrorUnsupportedPtxVersion", "ptx-too-new", NULL, "the program's PTX is newer than the driver (error 222)", NULL},
    {"PTX JIT compiler library not found|JIT_COMPILER_NOT_FOUND|cudaErrorJitCompilerNotFound", "driver-incomplete", "libnvidia-ptxjitcompiler.so.1", "libcuda cannot load its PTX compiler (error 221)", NULL},
    {"no CUDA-capable device is detected|CUDA_ERROR_NO_DEVICE|cudaErrorNoDevice|No CUDA GPUs are available", "devices-hidden no-device device-access", DRIVER,
     "the driver loaded, and found no GPU (error 100)", "print CUDA_VISIBLE_DEVICES inside the program; if it is unset, see whether nvidia-smi lists a GPU in the same place"},
    {"CUDA unknown error|cuInit: CUDA_ERROR_UNKNOWN|cuInit failed: unknown error", "device-access kernel-module-mismatch", DRIVER, "the driver would not start (error 999)",
     "ls -l /dev/nvidia*, and lsmod for nvidia_uvm"},
    {"Torch not compiled with CUDA enabled|CUDA-enabled jaxlib is not installed", "cpu-only-build", NULL, "the installed framework has no CUDA backend", NULL},
    {"Defaulting to libbitsandbytes_cpu|bitsandbytes was compiled without GPU support", "cpu-only-build no-driver version-not-installed", NULL, "bitsandbytes fell back to its CPU library",
     "if torch.cuda.is_available() is true, this release of bitsandbytes has no build for PyTorch's CUDA"},
    {"were compiled with different CUDA", "stale-extension", NULL, "PyTorch and one of its extensions were built for different CUDA releases", NULL},
    {"mismatches the version that was used to compile PyTorch", "version-not-installed tool-not-found", "nvcc", "the nvcc that was found is of another CUDA major than PyTorch was built with",
     "if a toolkit of PyTorch's major is installed, point CUDA_HOME at it; if not, install one"},
    {"libdevice not found|Can't find libdevice directory", "not-installed not-on-path", "libdevice.10.bc", "XLA did not find libdevice, which comes with the CUDA compiler",
     "if a toolkit has nvvm/libdevice, name it in XLA_FLAGS=--xla_gpu_cuda_data_dir=TOOLKIT; if not, install the CUDA compiler"},
    {"is not defined for option 'gpu-name'|ptxas does not support CC", "tool-too-old", "ptxas", "the ptxas that ran is older than the GPU", NULL},
    {"cuDNN version incompatibility|Loaded runtime CuDNN library", "shadowed-library mixed-family library-too-old", "libcudnn.so", "the cuDNN that loaded is older than the one that the framework was built with",
     "if it works with LD_LIBRARY_PATH unset, a folder there hides the framework's own cuDNN"},
    {"cannot load any more object with static TLS", "static-tls", NULL, "a library needs static thread-local storage, and too little is left", NULL},
};
// clang-format on

static const char *first_phrase_in(const struct log *log, const char *phrases)
{
    string_list list = split(phrases, "|");
    EACH (phrase, list)
        if (contains(log->text, phrase))
            return phrase;
    return NULL;
}

static bool has_driver_finding(const struct log *log)
{
    EACH (finding, log->findings)
        if (equal(finding->library, DRIVER))
            return true;
    return false;
}

static void explain_missing_tool(struct log *log, const char *tool)
{
    const char *phrases = replace_all("@ was not found|@: command not found|@: not found|No such "
                                      "file or directory: '@'|/@': No such file|/@: No such file|"
                                      "Couldn't invoke @|'@' not found|command not found: @|'@' is "
                                      "not recognized|invoking '@ --version'",
                                      "@", tool);
    bool has_path_form = contains(log->text, format("bin/%s'", tool)) &&
                         contains(log->text, "No such file or directory: '");
    struct finding *finding = first_phrase_in(log, phrases) || has_path_form
                                  ? log_finding(log, "tool-not-found", tool)
                                  : NULL;
    if (!finding)
        return;
    headline(finding, "the program could not find %s", tool);
    say(finding, "why",
        "the PATH of the process counts, not the shell's: an IDE, sudo, cron or a service gives it "
        "another. PYTHONPATH plays no part");
    advise(finding, NULL,
           "print os.environ['PATH'] inside the program, and add the toolkit's bin folder, often "
           "/usr/local/cuda/bin, where that PATH is set");
    advise(finding, NULL,
           "if %s is nowhere, install the CUDA compiler; the driver and the runtime wheels do not "
           "have it",
           tool);
}

static void explain_windows(struct log *log)
{
    if (!first_phrase_in(log, "PS C:\\|C:\\Users|C:\\Program|win_amd64|Windows "
                              "PowerShell|Microsoft Windows|PS D:\\|C:\\"))
        return;
    const char *version = version_fields(
        or_else(after(log->text, "tensorflow=="), after(log->text, "tensorflow-gpu==")), 2);
    bool is_too_new =
        compare_versions(version, "2.11") >= 0 || contains(log->text, "tensorflow[and-cuda]");
    bool lacks_wheel = contains(log->text, "No matching distribution found for nvidia-") ||
                       contains(log->text, "satisfies the requirement nvidia-");
    struct finding *finding = is_too_new || (lacks_wheel && contains(log->text, "tensorflow"))
                                  ? log_finding(log, "unsupported-platform", NULL)
                                  : NULL;
    if (!finding)
        return;
    const struct framework_build *last = framework_build_of("TensorFlow", "2.10");
    finding->likelihood = 2;
    headline(finding,
             "these are Linux packages: on native Windows, TensorFlow's GPU support ends at 2.10");
    say(finding, "system", "the log is from Windows");
    advise(finding, NULL, "use TensorFlow 2.10 with CUDA %s and cuDNN %s", last->cuda, last->cudnn);
    advise(finding, NULL,
           "or run the same install inside WSL2, where the Windows driver serves Linux programs");
}

static void explain_missing_dll(struct log *log)
{
    static const char *const markers[] = {"Could not load dynamic library '",
                                          "Could not load library ", "Could not locate ",
                                          "Error loading \""};
    const char *name = NULL;
    EACH_ROW (marker, markers) {
        const char *rest = after(log->text, *marker),
                   *end = rest ? memmem(rest, strnlen(rest, 512), ".dll", 4) : NULL;
        if (!name && end)
            name = base_name(replace_all(word_before(log, end + strlen(".dll")), "\\", "/"));
    }
    struct finding *finding = name ? log_finding(log, "unexplained", name) : NULL;
    if (finding) {
        headline(finding, "%s, or a DLL that it needs, was not found; Windows looks on PATH", name);
        finding->candidates = split("version-not-installed not-on-path not-installed", " ");
        say(finding, "to tell",
            "search the disk for it: if it is there, add its folder to PATH (not-on-path); if not, "
            "install that CUDA release");
    }
}

void explain_cuda_messages(struct log *log)
{
    explain_windows(log);
    explain_missing_dll(log);
    explain_missing_tool(log, "nvcc");
    explain_missing_tool(log, "ptxas");
    EACH_ROW (message, messages) {
        const char *phrase = first_phrase_in(log, message->phrases), *codes = message->codes;
        /* A driver that is missing or wrong makes every later call fail too, and JAX then blames
         * its build. */
        if (!phrase || ((equal(message->library, DRIVER) || contains(phrase, "jaxlib")) &&
                        has_driver_finding(log)))
            continue;
        if (starts_with(codes, "devices-hidden") &&
            first_phrase_in(log, "CUDA_VISIBLE_DEVICES=\"\"|CUDA_VISIBLE_DEVICES=''|CUDA_VISIBLE_"
                                 "DEVICES=-1|CUDA_VISIBLE_DEVICES= |CUDA_VISIBLE_DEVICES=\"-1"))
            codes = "devices-hidden";
        bool is_open = strchr(codes, ' ');
        struct finding *finding =
            log_finding(log, is_open ? "unexplained" : codes, message->library);
        if (!finding)
            continue;
        headline(finding, "%s", message->summary);
        say(finding, "log", "%s", phrase);
        if (log->driver_version)
            say(finding, "driver", "the log shows driver %s", log->driver_version);
        if (is_open)
            list_candidates(finding, codes, message->how_to_tell);
        else
            advise_by_code(finding);
    }
}
