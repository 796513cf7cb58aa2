#include "model/names.h"

const char *const ending_names[] = {"unknown", "running", "exit", "signal", "exec", NULL};
const char *const request_kind_names[] = {"dlopen", "needed", "symbol",  "exec", "start",
                                          "unload", "cuInit", "unknown", NULL};
const char *const outcome_names[] = {"unknown", "resolved", "failed", NULL};
const char *const step_status_names[] = {"skipped", "passed", "failed", NULL};
const char *const proof_names[] = {"none", "resolved", "loaded", "rerun", NULL};
const char *const source_names[] = {"trace", "files", "machine", "log", NULL};
const char *const device_names[] = {"failed", "cpu", "gpu", NULL};
const char *const file_state_names[] = {
    "ok",        "missing",       "dangling-link", "link-loop",
    "denied",    "wrong-class",   "wrong-machine", "not-regular",
    "empty",     "text",          "not-elf",       "truncated",
    "malformed", "not-a-library", "unknown",       NULL};
const char *const fault_kind_names[] = {"not-found", "bad-file", "no-version", "no-symbol",
                                        "refused",   "no-tool",  "unknown",    NULL};
const char *const proof_outcome_names[] = {"unknown", "withheld", "no-help",
                                           "partial", "fixed",    NULL};
const char *const gap_names[] = {"none", "routine", "failures", "process", "end", NULL};
const char *const topic_names[] = {"own",     "mute", "stopped", "relay",
                                   "loading", "gpu",  "cuda",    NULL};
const char *const error_source_names[] = {"unknown", "file", "misuse", "kernel", NULL};
const char *const untraced_reason_names[] = {"unknown", "launcher", "no-preload", "static",
                                             "setuid",  "musl",     NULL};
const char *const origin_names[] = {"unknown", "index",        "source", "url",
                                    "conda",   "conda-record", NULL};
const char *const installer_names[] = {"unknown", "pip", "uv", "ensurepip", "other-pip", NULL};
const char *const project_names[] = {"none", "uv", "poetry", "pixi", NULL};
const char *const miss_reason_names[] = {"", "malformed", "late", "secure", NULL};
const char *const file_change_names[] = {"", "replaced", "deleted", "written to", NULL};
const char *const symbol_check_names[] = {"", "missing", "present", NULL};
const char *const manager_names[] = {"unknown", "pip", "conda", "dpkg", "rpm", NULL};
const char *const environment_names[] = {"unknown", "venv", "uv", "conda", "system", NULL};
const char *const container_names[] = {"",       "an image", "apptainer", "kubernetes", "podman",
                                       "docker", "enroot",   "unknown",   NULL};
const char *const system_installer_names[] = {
    "", "apt-get install", "dnf install", "yum install", "zypper install", NULL};
const char *const verification_names[] = {"driver", "context",   "kernel",  "cublas", "cudnn",
                                          "nvrtc",  "toolchain", "unknown", NULL};
/* SEARCH_TOOL_VARIABLE is stored as the variable's own name, so any other name reads as that rule.
 */
const char *const search_rule_names[] = {
    "",        "rpath",   "ld_library_path", "runpath", "framework", "cache",   "default", "path",
    "preload", "program", "interpreter",     "PATH",    "package",   "unknown", NULL};

const char *name_of_value(const char *const *names, unsigned value)
{
    return *names[value] ? names[value] : NULL;
}

unsigned value_of_name(const char *const *names, const char *name)
{
    unsigned unknown = 0;
    for (unsigned i = 0; names[i]; i++) {
        if (equal(names[i], name))
            return i;
        if (equal(names[i], "unknown"))
            unknown = i;
    }
    return unknown;
}

const char *rule_name(const struct library *library)
{
    return or_else(library->variable, name_of_value(search_rule_names, library->rule));
}
