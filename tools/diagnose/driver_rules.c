/* libcuda loaded, and does not work. */
#include "diagnose/proposals.h"
#include "diagnose/rules.h"
#include "diagnose/wording.h"
#include "knowledge/releases.h"

#include <ctype.h>

enum {
    NOT_INITIALIZED = 3,
    STUB = 34,
    INSUFFICIENT = 35,
    NO_DEVICE = 100,
    INVALID_DEVICE = 101,
    NO_COMPILER = 221,
    SYSTEM_CALL = 304,
    NOT_READY = 802,
    MISMATCH = 803,
    COMPAT_UNSUPPORTED = 804,
    UNKNOWN = 999
};

struct situation {
    const struct process_group *group;
    const struct machine *machine;
    const struct library *driver;
    long status;
    const char *visible_devices;
    const char *runtime_release; /* the newest that anything in the process needs */
};

#define RULE(name) static bool name(const struct situation *at)
#define EXPLAIN(name)                                                                              \
    static void name(struct finding *finding, const struct situation *at __attribute__((unused)))

RULE(is_stub)
{
    return at->driver->is_stub || at->status == STUB;
}

EXPLAIN(explain_loaded_stub)
{
    explain_stub(finding, at->driver, at->group->drivers);
}

RULE(is_below_runtime)
{
    return at->status == INSUFFICIENT ||
           (at->runtime_release && at->driver->driver_release &&
            !driver_runs_runtime(at->driver->driver_release, at->runtime_release));
}

RULE(is_wrong_compat)
{
    return at->status == COMPAT_UNSUPPORTED ||
           (is_compat_driver(at->driver) && at->status == MISMATCH) ||
           ((at->status || is_below_runtime(at) || !driver_init(at->group)) &&
            is_stale_compat(at->group, at->driver));
}

EXPLAIN(explain_wrong_compat)
{
    explain_compat(finding, at->driver, at->group->drivers);
}

static const struct library *matching_driver(const struct situation *at)
{
    EACH (copy, at->group->drivers)
        if (copy->would_do && copy->version && equal(copy->version, at->machine->module_version))
            return copy;
    return NULL;
}

/* A driver that was copied into an image or an environment, ahead of the machine's own. */
RULE(hides_matching_driver)
{
    return (at->status == MISMATCH || is_below_runtime(at)) && matching_driver(at) &&
           !equal(at->driver->version, at->machine->module_version);
}

EXPLAIN(explain_hidden_driver)
{
    explain_shadowing(finding, at->driver, matching_driver(at));
    headline(finding,
             "a libcuda that does not match the kernel module (%s) hides the one that does",
             at->machine->module_version);
}

EXPLAIN(explain_below_runtime)
{
    const struct library *runtime = loaded_library(at->group, "libcudart");
    say(finding, "runtime", "%s", runtime ? library_text(runtime) : "linked statically");
    explain_old_driver(finding, at->driver,
                       leading_number(at->runtime_release) >= 11
                           ? version_fields(at->runtime_release, 1)
                           : at->runtime_release,
                       true);
}

RULE(is_linux_driver_in_wsl)
{
    return at->machine->is_wsl && !at->machine->module_version &&
           !contains(at->driver->path, "/wsl/") && (at->status || at->driver->owners.count);
}

EXPLAIN(explain_wsl)
{
    headline(finding, "a Linux NVIDIA driver inside WSL hides the one that Windows provides");
    say(finding, "loaded", "%s", library_text(at->driver));
    EACH (copy, at->group->drivers)
        if (copy->would_do && starts_with(copy->path, "/usr/lib/wsl/lib") &&
            !finding->proposals.count)
            propose_replacing(finding, at->driver, copy);
    advise(finding, NULL, "remove the Linux driver packages%s%s; WSL needs only /usr/lib/wsl/lib",
           package_text(at->driver) ? ", such as " : "", or_else(package_text(at->driver), ""));
}

RULE(differs_from_module)
{
    const char *module = at->machine->module_version;
    return at->status == MISMATCH ||
           (!driver_init(at->group) && !at->group->driver && module && at->driver->version &&
            !equal(module, at->driver->version) && !is_compat_driver(at->driver));
}

EXPLAIN(explain_module_mismatch)
{
    headline(finding, "libcuda %s does not match the running kernel module%s%s",
             or_else(at->driver->version, at->driver->path), at->machine->module_version ? " " : "",
             or_else(at->machine->module_version, ""));
    say(finding, "loaded", "%s", library_text(at->driver));
    advise(finding, NULL,
           at->machine->container ? "remove the driver libraries from the image, or reboot the "
                                    "host if its driver was just upgraded"
                                  : "reboot, so that the upgraded driver's module is loaded; "
                                    "reinstalling CUDA does not help");
}

RULE(awaits_fabric)
{
    return at->status == NOT_READY;
}

EXPLAIN(explain_fabric)
{
    headline(finding,
             "the GPUs are not ready: on an NVSwitch machine, Fabric Manager is not running");
    advise(finding, "sudo systemctl enable --now nvidia-fabricmanager",
           "start it on the host, in exactly the driver's version%s%s",
           at->machine->module_version ? ", " : "", or_else(at->machine->module_version, ""));
}

RULE(was_forked_after_init)
{
    bool parent_began = false;
    EACH (request, at->group->requests)
        parent_began |= request->kind == REQUEST_INIT && request->is_inherited;
    EACH (library, at->group->libraries)
        parent_began |= library->calls_driver;
    return at->status == NOT_INITIALIZED && at->group->is_fork && parent_began;
}

EXPLAIN(explain_fork)
{
    finding->culprit = NULL;
    headline(finding, "a forked process used CUDA after its parent had started it, which the "
                      "driver does not allow");
    advise(finding, NULL,
           "start workers with spawn, as in multiprocessing.set_start_method('spawn'), or fork "
           "before anything touches the GPU");
}

RULE(are_devices_hidden)
{
    const char *value = at->visible_devices;
    if (!value || (at->status != NO_DEVICE && at->status != INVALID_DEVICE))
        return false;
    /* A valid index on a machine with no GPU hides nothing. */
    size_t count = at->machine->gpu_models.count;
    bool names_device = isdigit((unsigned char)*value) || matches_any(value, "GPU-* MIG-*");
    return !names_device || at->status == INVALID_DEVICE ||
           (count && (!isdigit((unsigned char)*value) || (size_t)leading_number(value) >= count)) ||
           (!count && !at->machine->closed_devices.count);
}

EXPLAIN(explain_hidden_devices)
{
    bool is_own_doing =
        !equal(at->visible_devices, variable_of(at->group->variables, "CUDA_VISIBLE_DEVICES"));
    finding->culprit = NULL;
    headline(finding, "CUDA_VISIBLE_DEVICES=%s hides every GPU from the program",
             shell_quote(at->visible_devices));
    say(finding, "gpus", "%s",
        at->machine->gpu_models.count ? join(at->machine->gpu_models, ", ")
                                      : "none is visible to the kernel either");
    if (is_own_doing)
        advise(finding, NULL, "the program set the variable itself; correct it there");
    else if (variable_of(at->group->variables, "SLURM_JOB_ID") ||
             variable_of(at->group->variables, "PBS_JOBID") ||
             variable_of(at->group->variables, "LSB_JOBID"))
        advise(finding, NULL,
               "ask the scheduler for a GPU, as with --gres=gpu:1; it sets this variable, and the "
               "GPUs belong to other jobs");
    else
        propose(finding, "CUDA_VISIBLE_DEVICES", NULL, "unset it");
}

RULE(cannot_open_devices)
{
    bool has_gpu = at->machine->module_version || at->status != NO_DEVICE;
    return has_gpu && at->machine->closed_devices.count &&
           (at->status == UNKNOWN || at->status == NO_DEVICE || at->status == SYSTEM_CALL);
}

EXPLAIN(explain_device_access)
{
    const char *first = at->machine->closed_devices.items[0];
    finding->culprit = until(first, ":");
    headline(finding, "the driver cannot open %s", first);
    EACH (device, at->machine->closed_devices)
        say(finding, "device", "%s", device);
    if (contains(first, "Permission denied"))
        advise(finding, format("ls -l %s", shell_word(finding->culprit)),
               "join the group that owns the device, often video or render, and log in again");
    else if (at->machine->container || contains(first, "not permitted"))
        advise(finding, NULL,
               "have the container runtime or scheduler grant the GPU's devices, and restart the "
               "job; it need not be privileged");
    else
        advise(
            finding, "sudo nvidia-modprobe -u -c 0",
            "load the NVIDIA modules and create their devices; after a suspend, reload nvidia_uvm");
}

RULE(has_no_device)
{
    return at->status == NO_DEVICE;
}

EXPLAIN(explain_no_device)
{
    finding->culprit = NULL;
    headline(finding, "the libraries are fine, but the driver finds no GPU");
    say(finding, "kernel", "%s",
        at->machine->module_version
            ? format("the NVIDIA module %s is loaded", at->machine->module_version)
            : "no NVIDIA module is loaded");
    if (at->machine->module_version && !at->machine->container)
        advise(finding, "sudo dmesg | grep NVRM", "see why the module has no GPU");
    else
        advise_getting_driver(finding, at->machine);
}

RULE(lacks_compiler)
{
    return at->status == NO_COMPILER;
}

EXPLAIN(explain_no_compiler)
{
    headline(finding, "the driver is incomplete: libcuda cannot load its PTX compiler");
    advise(finding, NULL,
           "install or mount all of the driver's libraries, libnvidia-ptxjitcompiler and "
           "libnvidia-nvvm included");
}

RULE(has_failed)
{
    return at->status != 0;
}

EXPLAIN(explain_unknown_status)
{
    finding->culprit = NULL;
    headline(finding, "the driver would not start, and nothing seen here says why");
    say(finding, "driver", "%s", library_text(at->driver));
    advise(finding, "sudo dmesg | grep NVRM", "read the kernel's log");
}

static const struct {
    const char *code;
    bool (*applies)(const struct situation *);
    void (*explain)(struct finding *, const struct situation *);
} driver_rules[] = {
    {"stub-driver", is_stub, explain_loaded_stub},
    {"compat-mismatch", is_wrong_compat, explain_wrong_compat},
    {"shadowed-library", hides_matching_driver, explain_hidden_driver},
    {"driver-too-old", is_below_runtime, explain_below_runtime},
    {"devices-hidden", are_devices_hidden, explain_hidden_devices},
    {"wsl-linux-driver", is_linux_driver_in_wsl, explain_wsl},
    {"kernel-module-mismatch", differs_from_module, explain_module_mismatch},
    {"fabric-manager", awaits_fabric, explain_fabric},
    {"fork-after-init", was_forked_after_init, explain_fork},
    {"device-access", cannot_open_devices, explain_device_access},
    {"no-device", has_no_device, explain_no_device},
    {"driver-incomplete", lacks_compiler, explain_no_compiler},
    {"unexplained", has_failed, explain_unknown_status},
};

static bool is_runtime(const char *path)
{
    return equal(library_stem(path), "libcudart");
}

/* The newest runtime that went to the driver; a static one shows by the versions that it asks for.
 */
static const char *runtime_in_action(const struct process_group *group, bool counts_idle)
{
    const char *newest = NULL;
    EACH (request, group->requests) {
        const char *release = NULL;
        const struct library *by = is_driver_library(request->name) && is_runtime(request->by)
                                       ? library_at(group, request->by)
                                       : NULL;
        if (by)
            release = or_else(by->version, cuda_releases_of(by->name).first);
        EACH (symbol, request->symbols)
            if (!by && starts_with(symbol, "cuGetProcAddress@") && !is_cuda_library(request->by))
                release = release_of_api_version(leading_number(after(symbol, "@")));
        newest = release && compare_versions(release, newest) > 0 ? release : newest;
    }
    const struct library *idle = counts_idle && !newest ? loaded_library(group, "libcudart") : NULL;
    return idle ? or_else(idle->version, cuda_releases_of(idle->name).first) : newest;
}

static bool may_have_tried_gpu(const struct process_group *group)
{
    if (driver_init(group) || group->verification.count || runtime_in_action(group, false))
        return true;
    bool is_unwatched = equal(variable_of(group->variables, "CUDATRACE_DRIVER_CALLS"), "0");
    EACH (library, group->libraries)
        is_unwatched |= library->calls_driver;
    return is_unwatched && group_is_known_failed(group);
}

static const char *visible_devices(const struct process_group *group)
{
    if (driver_init(group))
        return driver_init(group)->setting;
    return variable_of(with_changes(group->variables, group->later_variables),
                       "CUDA_VISIBLE_DEVICES");
}

/* The program's last act was to look for a driver function that is not there. */
static void check_last_lookup(const struct blame *blame, finding_list *findings,
                              const struct library *driver)
{
    const struct request *last = NULL;
    for (size_t i = (size_t)blame->last_progress; i < blame->group->requests.count; i++)
        if (blame->group->requests.items[i]->kind == REQUEST_SYMBOL)
            last = blame->group->requests.items[i];
    if (!last || !may_be_fatal_miss(last) || !is_driver_library(last->name) ||
        severity_of_suspicion(blame) != SEVERITY_ERROR)
        return;
    const char *symbol = until(LAST(last->symbols), "@"),
               *release = release_of_driver_symbol(symbol);
    if (!release ||
        (driver->driver_release && compare_versions(driver->driver_release, release) >= 0))
        return;
    struct finding *finding =
        add_finding(findings, blame, "driver-too-old", SEVERITY_ERROR, driver);
    finding->symbol = symbol;
    finding->needed_by = last->by;
    say(finding, "needs", "%s, the last function that the program looked up", symbol);
    explain_old_driver(finding, driver, release, false);
}

void diagnose_driver(const struct blame *blame, finding_list *findings)
{
    const struct process_group *group = blame->group;
    const struct library *driver = driver_in_use(group),
                         *management = loaded_library(group, "libnvidia-ml");
    const struct request *init = driver_init(group);
    bool is_run = blame->snapshot->source == SOURCE_TRACE;
    if (management && management->is_stub)
        explain_stub(
            add_finding(findings, blame, "stub-driver", severity_of_suspicion(blame), management),
            management, group->drivers);
    if (!driver || has_finding(*findings, "stub-driver compat-mismatch driver-*") ||
        (group->is_fork && !init && !ended_badly(group->ending)))
        return;
    struct situation at = {group,
                           group->machine,
                           driver,
                           init            ? init->number
                           : group->driver ? group->driver->status
                                           : 0,
                           visible_devices(group),
                           runtime_in_action(group, !is_run || group->verification.count)};
    /* Where the program got a working driver from a runtime that is fine, nothing is inferred. */
    if (init && !init->number && (!is_below_runtime(&at) || !group_is_known_failed(group)) &&
        !driver->is_stub) {
        check_last_lookup(blame, findings, driver);
        return;
    }
    EACH_ROW (rule, driver_rules) {
        if (!rule->applies(&at))
            continue;
        enum severity severity = !is_run || may_have_tried_gpu(group) || driver->is_stub
                                     ? severity_of_suspicion(blame)
                                     : SEVERITY_NOTE;
        if (!is_run && group->verification.count)
            severity = SEVERITY_ERROR;
        struct finding *finding = add_finding(findings, blame, rule->code, severity, driver);
        finding->likelihood = 1;
        if (at.status)
            say(finding, "cuInit", "returned %s%s", cuda_status_text(at.status),
                init ? "" : ", in a probe");
        rule->explain(finding, &at);
        return;
    }
    check_last_lookup(blame, findings, driver);
}
