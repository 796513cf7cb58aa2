#include "system/machine.h"

#include "trace/store.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/utsname.h>
#include <unistd.h>

static const char *const container_marks[][2] = {{"/.singularity.d", "apptainer"},
                                                 {"/var/run/secrets/kubernetes.io", "kubernetes"},
                                                 {"/run/.containerenv", "podman"},
                                                 {"/.dockerenv", "docker"}};

static const char *const system_installers[][2] = {{"/usr/bin/apt-get", "apt-get install"},
                                                   {"/usr/bin/dnf", "dnf install"},
                                                   {"/usr/bin/yum", "yum install"},
                                                   {"/usr/bin/zypper", "zypper install"}};

static const char *module_version(void)
{
    const char *version = read_text("/sys/module/nvidia/version");
    if (version)
        return until(version, "\n");
    string_list words = split(until(read_text("/proc/driver/nvidia/version"), "\n"), " ");
    EACH (word, words)
        if (matches_any(word, "[0-9]*.[0-9]*"))
            return word;
    return NULL;
}

static bool has_nvidia_card(void)
{
    string_list devices = find_paths("/sys/bus/pci/devices", "*");
    EACH (device, devices)
        if (starts_with(read_text(path_join(device, "vendor")), "0x10de") &&
            starts_with(read_text(path_join(device, "class")), "0x03"))
            return true;
    return false;
}

struct machine *describe_machine(const char *glibc_version)
{
    struct utsname names = {0};
    uname(&names);
    struct machine *machine =
        NEW(struct machine, .glibc = glibc_version,
            .kernel = format("%s %s", names.release, names.machine),
            .module_version = module_version(), .is_wsl = path_exists("/dev/dxg"));
    machine->has_nvidia_card = machine->module_version || has_nvidia_card();
    machine->link_root = store_directory() ? path_join(store_directory(), "links") : NULL;
    EACH_ROW (mark, container_marks)
        if (!machine->container && path_exists((*mark)[0]))
            machine->container = (*mark)[1];
    EACH_ROW (installer, system_installers)
        if (!machine->system_installer && path_exists((*installer)[0]))
            machine->system_installer = (*installer)[1];
    /* The same file holds the GPU's UUID, which must stay out of a snapshot. */
    string_list gpus = find_paths("/proc/driver/nvidia/gpus", "*/information");
    EACH (gpu, gpus) {
        const char *model = or_else(after(read_text(gpu), "Model:"), "unknown");
        PUSH(machine->gpu_models, until(model + strspn(model, " \t"), "\n"));
    }
    return machine;
}

static bool try_device(struct machine *machine, const char *path)
{
    int descriptor = open(path, O_RDWR | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0)
        add_unique(&machine->closed_devices, format("%s: %s", path, strerror(errno)));
    return descriptor >= 0 && close(descriptor) == 0;
}

void try_devices(struct machine *machine)
{
    if (machine->is_wsl) {
        try_device(machine, "/dev/dxg");
        return;
    }
    try_device(machine, "/dev/nvidiactl");
    try_device(machine, "/dev/nvidia-uvm");
    /* A scheduler closes the GPUs of other jobs, so one that opens is enough. */
    struct machine refusals = {0};
    string_list gpus = find_paths("/dev", "nvidia[0-9]*");
    EACH (gpu, gpus)
        if (try_device(&refusals, gpu))
            return;
    add_unique(&machine->closed_devices, FIRST(refusals.closed_devices));
}

static void add_root(string_list *roots, const char *root)
{
    if (!root || !is_directory(root))
        return;
    if (!is_directory(path_join(root, "lib64")) && !is_directory(path_join(root, "lib")) &&
        !is_directory(path_join(root, "targets")) && !is_directory(path_join(root, "bin")) &&
        !is_directory(path_join(root, "compat")))
        return;
    add_unique(roots, real_path(root));
}

static void add_roots(string_list *roots, const char *directory, const char *pattern)
{
    string_list found = find_paths(directory, pattern);
    EACH (root, found)
        add_root(roots, root);
}

static void add_with_siblings(string_list *roots, const char *root)
{
    if (!starts_with(root, "/"))
        return;
    add_root(roots, root);
    const char *names[] = {collapse_path(root), real_path(root)};
    EACH_ROW (name, names) {
        if (!*name)
            continue;
        /* Environment modules keep releases as cuda/11.8 and cuda/12.4. */
        add_roots(roots, directory_of(*name),
                  strcasestr(base_name(directory_of(*name)), "cuda") ? "*" : "[cC][uU][dD][aA]*");
    }
}

string_list toolkit_roots(variable_list variables)
{
    string_list roots = {0};
    add_with_siblings(&roots, variable_of(variables, "CUDA_HOME"));
    add_with_siblings(&roots, variable_of(variables, "CUDA_PATH"));
    string_list entries = split(variable_of(variables, "LD_LIBRARY_PATH"), ":;");
    EACH (entry, entries) {
        const char *root = directory_of(collapse_path(entry));
        if (strcasestr(base_name(root), "cuda") ||
            !strcasecmp(base_name(directory_of(root)), "cuda"))
            add_with_siblings(&roots, root);
    }
    const char *compiler = real_path(find_on_path("nvcc", variable_of(variables, "PATH"), NULL));
    if (compiler && strcasestr(compiler, "cuda"))
        add_with_siblings(&roots, directory_of(directory_of(compiler)));
    add_roots(&roots, "/usr/local", "cuda*");
    add_roots(&roots, "/usr/lib", "cuda");
    add_roots(&roots, "/opt", "cuda*");
    add_roots(&roots, "/opt", "cuda/[0-9]*");
    add_roots(&roots, "/opt/nvidia/hpc_sdk", "*/*/cuda/[0-9]*");
    add_roots(&roots, "/opt/nvidia/hpc_sdk", "*/*/math_libs/[0-9]*");
    return roots;
}
