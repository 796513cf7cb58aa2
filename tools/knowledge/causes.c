#include "knowledge/causes.h"

/* A row with no code is a heading. */
// clang-format off
static const struct cause causes[] = {
    {.meaning = "A library is not found"},
    {"version-not-installed", "No file has the soname that is needed, though other versions of the library are installed.",
     "Install the CUDA release that the program was built for, or a build of the program for the release that is there.", "a link from another version"},
    {"not-installed", "No version of the library is in any place where people keep one.",
     "Install its pip or conda package into the program's environment.", "editing the path"},
    {"not-on-path", "A good copy exists, in a folder that the requester does not search.",
     "Add that one folder to LD_LIBRARY_PATH. For a framework's own library, import the framework first.", "installing a second copy"},
    {"stale-ld-cache", "The library's folder is named in ld.so.conf, but ld.so.cache was built before the file arrived.", "Run ldconfig.", NULL},
    {"missing-link", "The real file is there, but the link by the bare name or by the soname is absent or dangling.",
     "Make a link to the real file.", "the toolkit's stubs folder"},
    {"malformed-search-path", "An LD_LIBRARY_PATH entry has a literal tilde, variable or quote, or names a file.", "Correct that entry.", "adding more entries"},
    {"path-set-too-late", "The program changed LD_LIBRARY_PATH itself, and the loader reads it only at the start.",
     "Set the variable before the program starts.", "os.environ"},
    {"secure-execution", "The program is setuid or has file capabilities, so the loader ignores LD_LIBRARY_PATH.",
     "Register the folder with ldconfig, or link the program with a RUNPATH.", "exporting the variable again"},
    {"foreign-interposer", "The caller's RUNPATH has the library, but another preload, or a linked library such as a sanitizer's, wraps dlopen and so becomes the caller.",
     "Remove that preload, or put the folder on LD_LIBRARY_PATH.", "reinstalling"},

    {.meaning = "A file cannot be loaded"},
    {"damaged-file", "The file is empty, cut short, or text, such as a link or a Git LFS pointer that was saved as a file.",
     "Use the good copy that it hides, or fetch the file again.", NULL},
    {"wrong-architecture", "The file is 32-bit, or for another processor. For the latter glibc says only that there is no such file.",
     "Install the build for this machine.", NULL},
    {"permission-denied", "The mode of the file, or of a folder above it, shuts this user out.", "Change the mode, or join the group.", NULL},
    {"noexec-mount", "The file is on a file system that is mounted noexec.", "Move the cache or temporary folder that holds it.", NULL},
    {"executable-stack", "The library asks for an executable stack, which dlopen refuses from glibc 2.41 on.",
     "Install a fixed release, or clear the flag with patchelf --clear-execstack.", NULL},
    {"static-tls", "The library needs static thread-local storage, and too little is left after start-up.", "Preload that exact copy.", NULL},
    {"address-space-limit", "A limit on virtual memory leaves no room to map the library.", "Raise it: ulimit -v unlimited.", NULL},

    {.meaning = "A symbol or version is missing"},
    {"shadowed-library", "The copy that won the search lacks what is needed, or is for another CUDA generation; a later copy would do.",
     "Drop or move that one path entry, and keep the others.", "adding the system's CUDA to the path"},
    {"already-loaded", "An earlier load holds the soname, so the requester never gets its own, newer copy.",
     "Align the versions. Until then, change the order of loading or preload the newer copy.", "changing the path"},
    {"library-too-old", "No copy that the search reaches has the symbol or version. This includes GLIBCXX versions.",
     "Upgrade the package that owns the loaded copy.", "changing the driver"},
    {"mixed-family", "cuBLAS and cuBLASLt, or the parts of cuDNN, are from different releases, even if all of them load.",
     "Keep one complete set.", "installing yet another copy"},
    {"renamed-library", "The file's SONAME is not the name that it was loaded by.", "Remove the hand-made link, and install the real version.", NULL},
    {"underlinked", "An installed library has the symbol, but the requester was not linked to it.",
     "Relink the requester. Until then, preload that library.", "upgrading the driver"},
    {"cxx-abi-mismatch", "The provider has the same function, built with the other std::string ABI.", "Use the build for the provider's ABI.", "changing CUDA"},
    {"stale-extension", "An extension needs a symbol or library that the installed version of its framework does not have.",
     "Rebuild the extension against this version, without any cached build.", NULL},
    {"glibc-too-old", "The file needs a newer glibc than this system has.", "Use a build for an older system, or a newer image.", "upgrading glibc by hand"},

    {.meaning = "Packages and programs"},
    {"package-collision", "Two installed packages list the same file, as the cu12 and cu13 wheels of one library do.",
     "Uninstall all of them, then install one.", NULL},
    {"package-damaged", "A package lists a file that is missing, or has another size.", "Force a reinstall of the package.", NULL},
    {"cpu-only-build", "The installed framework has no CUDA backend. This is only a note unless the machine has a GPU.", "Install the CUDA build.", NULL},
    {"tool-not-found", "The program could not run nvcc, ptxas or another CUDA tool.",
     "Put the tool's folder on the PATH that the process has, or install the compiler.", "PYTHONPATH, or a PATH that only the shell has"},
    {"tool-too-old", "The ptxas that ran is older than the GPU.", "Point the program at a newer one.", NULL},
    {"unsupported-platform", "In a pasted log: there is no such build for that system.", "Use the versions that exist for it, or WSL2.", NULL},

    {.meaning = "Driver and GPU"},
    {"no-driver", "No real libcuda is anywhere. The CUDA runtime words this as error 35.",
     "Start the container with --gpus all or --nv, move to a GPU node, or install the driver.", "the stub libcuda"},
    {"stub-driver", "The toolkit's link-time stub was loaded as the driver. Calls return error 34, or crash.",
     "Take the stub off the run-time path.", "reinstalling the driver"},
    {"driver-too-old", "The real driver lacks a function, or is below the minimum for the runtime.",
     "Upgrade the driver, or use a build for the CUDA that it supports.", "a newer toolkit"},
    {"compat-mismatch", "A forward-compatibility libcuda is older than the kernel module (error 803 or 35), or the GPU does not support it (804).",
     "Take the compat folder off the path.", "upgrading the driver"},
    {"kernel-module-mismatch", "The system's libcuda differs from the running kernel module, as after an upgrade.", "Reboot.", "reinstalling CUDA"},
    {"driver-incomplete", "libcuda cannot load its own parts (error 221).", "Install or mount the whole set of driver libraries.", NULL},
    {"wsl-linux-driver", "Under WSL, a libcuda from outside /usr/lib/wsl was loaded.", "Remove the Linux driver packages.", NULL},
    {"no-device", "The libraries are fine, but there is no GPU or no kernel module (error 100).", "Run where a GPU is, or give the container one.", NULL},
    {"devices-hidden", "CUDA_VISIBLE_DEVICES hid every GPU when the driver started.", "Ask the scheduler for a GPU, or unset the variable.", NULL},
    {"device-access", "The GPU's device files will not open (often error 999).",
     "Join the device's group, have the cgroup allow it, or load nvidia_uvm.", "running privileged"},
    {"fabric-manager", "The system is not ready (error 802): on an NVSwitch machine, Fabric Manager is not running.",
     "Start the service, in the driver's version.", NULL},
    {"fork-after-init", "A forked process used CUDA after its parent had started it (error 3).", "Start workers with spawn.", NULL},
    {"no-kernel-image", "No cubin or PTX in the file fits the GPU (error 209).", "Use a build for that architecture.", "upgrading the driver"},
    {"ptx-too-new", "Only PTX fits the GPU, and it is newer than the driver (error 222).", "Compile native code for the GPU, or upgrade the driver.", NULL},

    {.meaning = "No verdict"},
    {"unexplained", "Something failed, and the evidence does not decide between causes. The finding shows what is known.",
     "Run the program under cudatrace run, or follow the finding's way of telling the causes apart.", NULL},
};
// clang-format on

const struct cause *cause_coded(const char *code)
{
    EACH_ROW (cause, causes)
        if (code && equal(cause->code, code))
            return cause;
    return NULL;
}

string_list cause_codes(void)
{
    string_list codes = {0};
    EACH_ROW (cause, causes)
        add_unique(&codes, cause->code);
    return codes;
}

void describe_cause(FILE *out, const struct cause *cause)
{
    fprintf(out, "%s\n  cause   %s\n  fix     %s\n", cause->code, cause->meaning, cause->fix);
    if (cause->wrong_advice)
        fprintf(out, "  no help %s\n", cause->wrong_advice);
}

void write_causes_page(FILE *out)
{
    fputs("# Causes\n\nEach finding has one of these codes. `cudatrace explain CODE` prints its "
          "row, and\n"
          "`cudatrace explain --list` writes this page.\n",
          out);
    EACH_ROW (cause, causes) {
        if (cause->code)
            fprintf(out, "| `%s` | %s | %s | %s |\n", cause->code, cause->meaning, cause->fix,
                    or_else(cause->wrong_advice, ""));
        else
            fprintf(out,
                    "\n## %s\n\n| Code | Cause | Fix | What does not help |\n|---|---|---|---|\n",
                    cause->meaning);
    }
}
