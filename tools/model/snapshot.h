/* The snapshot: plain data with all that a diagnosis may ask. What is unknown is NULL or 0.
 * A new field needs a row in schema.c; a released field keeps its name and meaning. */
#ifndef MODEL_SNAPSHOT_H
#define MODEL_SNAPSHOT_H

#include "base/path.h"
#include "knowledge/build_tools.h"
#include "knowledge/failures.h"
#include "model/file_state.h"
#include "model/python.h"

#define SNAPSHOT_FORMAT 1

struct variable {
    const char *name, *value; /* NULL means unset */
};
typedef LIST(struct variable) variable_list;

/* A variable that a process did not get as its run began with it. */
struct override {
    const char *name, *original;
    const char *by; /* the name of the script or program that changed it */
};
typedef LIST(struct override) override_list;

enum ending_kind { ENDING_UNKNOWN, ENDING_RUNNING, ENDING_EXIT, ENDING_SIGNAL, ENDING_EXEC };

struct ending {
    enum ending_kind kind;
    long number;
};

struct package {
    enum package_manager manager;
    const char *name, *version;
    const char *root; /* its site-packages or prefix */
    const char *listed_hash;
    long listed_size; /* of the file in question */
};

/* The step of a search that leads to a file. */
enum search_rule {
    SEARCH_NONE, /* no search leads to the file */
    SEARCH_RPATH,
    SEARCH_LD_LIBRARY_PATH,
    SEARCH_RUNPATH,
    SEARCH_FRAMEWORK,     /* a framework is assumed to load it by path, before it is needed */
    SEARCH_CACHE,         /* ld.so.cache */
    SEARCH_DEFAULT,       /* the loader's built-in directories */
    SEARCH_EXPLICIT_PATH, /* the requested name has a slash */
    SEARCH_PRELOAD,
    SEARCH_PROGRAM,     /* the file is the program */
    SEARCH_INTERPRETER, /* the file is the program's loader */
    /* The rest are for compilers and other tools. */
    SEARCH_TOOL_ON_PATH,
    SEARCH_TOOL_IN_PACKAGE,
    SEARCH_TOOL_VARIABLE, /* a variable such as CC or CUDA_HOME names it */
};

/* Why the loader misses a copy in a directory that LD_LIBRARY_PATH was meant to name. */
enum miss_reason {
    MISS_NONE,
    MISS_MALFORMED_ENTRY,
    MISS_SET_TOO_LATE, /* the loader reads the variable only when the process starts */
    MISS_SECURE_MODE,  /* the loader ignores the variable, as it does for a setuid program */
};

/* What happened to a file on disk after a running process mapped it. */
enum file_change { CHANGE_NONE, CHANGE_REPLACED, CHANGE_DELETED, CHANGE_OVERWRITTEN };

/* Whether the symbols and versions that a fault is about would bind, with a copy in place. */
enum symbol_check { SYMBOLS_NOT_CHECKED, SYMBOLS_MISSING, SYMBOLS_PRESENT };

typedef LIST(struct library) library_list;

/* A file that loaded, or a copy that might have. */
struct library {
    const char *name; /* as it was asked for */
    const char *path, *soname, *version, *build_id, *needed_by;
    enum search_rule rule;
    const char *variable; /* for SEARCH_TOOL_VARIABLE, its name */
    enum miss_reason miss_reason;
    long entry; /* from 1, in the list of directories that `rule` or `miss_reason` is about */
    enum file_state state;
    const char *detail;           /* why `state` is not FILE_OK */
    const char *unchecked_reason; /* why an audit left the file out */
    enum file_change change;      /* known only under --pid */
    long size, request_index;
    LIST(struct package) owners;
    string_list needs, device_code, ptx;
    const char *driver_release; /* the CUDA level of a libcuda */
    const char *real_path;      /* of a libcuda, or of a tool that is a link */
    const char *denied_path;    /* the file or directory whose mode denies access */
    bool is_stub, has_changed, calls_driver, wraps_dlopen;
    bool has_executable_stack, uses_static_tls, is_on_noexec_mount;
    bool links_to_compat; /* only old files have this, in place of `real_path` */
    enum symbol_check symbol_check;
    bool is_suitable;          /* derived: this copy could take the place of the one at fault */
    bool is_replaceable;       /* by another user */
    bool is_configured;        /* its directory is one that ldconfig reads */
    bool has_failed;           /* as a tool that the run started */
    bool is_unmapped;          /* a running process lacks it, and would get it if it asked */
    library_list later_copies; /* other copies later in the same search */
};

struct step {
    enum search_rule rule;
    const char *path;
    long entry;
    enum file_state state;
};
typedef LIST(struct step) step_list;

enum request_kind {
    REQUEST_DLOPEN,
    REQUEST_NEEDED,
    REQUEST_SYMBOL,
    REQUEST_EXEC,
    REQUEST_START,
    REQUEST_UNLOAD,
    REQUEST_INIT,
    REQUEST_UNKNOWN, /* these four stay out of reports */
};
enum outcome { OUTCOME_UNKNOWN, OUTCOME_RESOLVED, OUTCOME_FAILED };

struct request {
    enum request_kind kind;
    enum outcome outcome;
    const char *name, *by, *path, *error;
    const char *directory; /* the working directory */
    long dlopen_flags;
    const char
        *later_library_path;     /* at a dlopen: LD_LIBRARY_PATH, if the process had changed it */
    long init_status;            /* what cuInit returned */
    const char *visible_devices; /* at cuInit: CUDA_VISIBLE_DEVICES */
    long exec_errno;
    const char *exec_search_path; /* the PATH that an exec searched */
    string_list
        symbols; /* consecutive lookups with one outcome; "cuInit@2000" came by cuGetProcAddress */
    step_list steps;
    string_list skipped_symbols;
    long skipped_symbol_count;
    bool is_inherited; /* from the parent, across a fork */
    bool is_in_other_namespace;
    bool never_returned; /* the process died inside this dlopen */
};
typedef LIST(struct request) request_list;

enum fault_kind {
    FAULT_NOT_FOUND,
    FAULT_BAD_FILE,
    FAULT_NO_VERSION,
    FAULT_NO_SYMBOL,
    FAULT_REFUSED, /* the loader failed where the model would not */
    FAULT_NO_TOOL,
    FAULT_UNKNOWN,
};

/* What links a library to a symbol that has no version. The numbers are stored. */
enum clue {
    CLUE_COPY_DEFINES = 1 << 0,   /* another copy of it has the symbol */
    CLUE_FAMILY = 1 << 1,         /* it is the CUDA library that has such names */
    CLUE_OTHER_ABI = 1 << 2,      /* it has the function, for the other C++ ABI */
    CLUE_NEAR_SYMBOL = 1 << 3,    /* it has the function, with other parameters */
    CLUE_FRAMEWORK = 1 << 4,      /* it is of the framework that has such names */
    CLUE_PREFIX = 1 << 5,         /* it has other names that begin alike */
    CLUE_ALTERED = 1 << 6,        /* it is not the file that its package installed */
    CLUE_ONLY_NEED = 1 << 7,      /* beside the language's own libraries */
    CLUE_DEPENDENCY = 1 << 8,     /* of the requester, directly or not */
    CLUE_DEFINED_NEARBY = 1 << 9, /* by a version of it that is loaded, or kept near the program */
    CLUE_DEFINED_IN_CACHE = 1 << 10, /* by one that ld.so.cache lists */
};

/* A library that may be the one that should have had a symbol. */
struct provider {
    const char *name, *nearest;
    long clues;
    bool is_out_of_scope, was_reused;
    struct library *found;
    library_list copies;
    step_list steps;
};
typedef LIST(struct provider) provider_list;

/* One thing that went wrong in one load, with what the disk says about it. */
struct fault {
    enum fault_kind kind;
    long request_index;
    const char *name; /* the library that is missing, or that should have had the symbol */
    const char *symbol, *version;
    const char *nearest; /* the closest symbol that is there */
    long symbol_count;
    string_list also_missing; /* CUDA libraries that the rest of the requester's package lacks */
    bool is_direct, is_lazy, is_in_cuda_user, provider_is_out_of_scope, provider_was_reused;
    bool is_in_kernel_file; /* the file that was opened has device code */
    bool was_run_later;     /* a tool of this name, by the same process */
    struct library *requester;
    struct library *found;     /* the file that won, or that stopped the search */
    library_list copies;       /* of the same library in any version, those in the search first */
    library_list dependencies; /* the requester's, for a symbol that has no version */
    step_list steps;
    /* Diagnosis picks one of these, and copies its fields into the fault's own. */
    provider_list providers;
};

struct gpu {
    const char *name;
    long capability; /* 90 for 9.0 */
};
typedef LIST(struct gpu) gpu_list;

enum container {
    CONTAINER_NONE,
    CONTAINER_IMAGE, /* an unpacked image, given to --root */
    CONTAINER_APPTAINER,
    CONTAINER_KUBERNETES,
    CONTAINER_PODMAN,
    CONTAINER_DOCKER,
    CONTAINER_ENROOT,
    CONTAINER_UNKNOWN,
};

enum system_installer {
    SYSTEM_INSTALLER_NONE,
    SYSTEM_INSTALLER_APT,
    SYSTEM_INSTALLER_DNF,
    SYSTEM_INSTALLER_YUM,
    SYSTEM_INSTALLER_ZYPPER,
};

struct machine {
    const char *glibc, *kernel;
    enum container container;
    enum system_installer system_installer;
    const char *module_version; /* of the NVIDIA kernel module */
    const char *link_root;      /* where a fix may keep a private directory of links */
    bool is_wsl, is_tegra, has_nvidia_card;
    bool is_root_without_sudo;
    bool is_image;           /* so it has no kernel */
    bool has_assumed_driver; /* `module_version` is from --driver */
    string_list gpu_models, device_errors, toolkits;
    string_list interfaces; /* of the network; listed only where a variable names one */
};

/* What the probe child got from the driver. */
struct driver_answer {
    long status;
    const char *release;
    gpu_list gpus;
};

/* A process that is using a GPU. */
struct gpu_process {
    long pid, megabytes;
    const char *name; /* NULL if the process is out of sight, as from a container */
};

enum { COMPUTE_MODE_SHARED = 0, COMPUTE_MODE_PROHIBITED = 2 }; /* the others are exclusive */

/* From NVML, just after the run or the verification. */
struct gpu_use {
    long index;
    long visible_number; /* from 1, among the GPUs that the process saw; 0 if it was hidden */
    long total_megabytes, free_megabytes, compute_mode;
    LIST(struct gpu_process) processes;
    struct gpu *model;
};
typedef LIST(struct gpu_use) gpu_use_list;

/* What issue templates ask for, and no diagnosis reads. */
struct inventory {
    const char *os, *cpu;
    long cpu_count, memory_megabytes;
    bool has_tools; /* the rest was looked for too, which takes other programs */
    library_list compilers;
    gpu_use_list gpus;
};

/* One distinct failure in the driver's log. Healthy programs have them too. */
struct driver_error {
    long status; /* 0 if the driver gave only a reason */
    const char *call, *kernel;
    const char *by; /* the first file on the stack past the driver and the runtime */
    const char *reason;
    long count;
    bool has_later_load; /* after the last time that it happened */
};
typedef LIST(struct driver_error) driver_error_list;

/* What the error itself shows of whose it is. */
enum error_source {
    ERROR_SOURCE_UNKNOWN,
    ERROR_SOURCE_FILE,   /* Python raised it in the user's own file, about the user's own data */
    ERROR_SOURCE_MISUSE, /* a CUDA error that only a program causes, such as a device-side assert */
    ERROR_SOURCE_KERNEL, /* a fault in a kernel or its launch, which may be a library's */
};

/* The error that a process ended with. */
struct failure {
    const char *text;      /* its main line */
    const char *type;      /* of an exception; NULL for plain words */
    const char *full_text; /* all its lines, and those of the errors that it was raised from */
    enum topic topic;
    long child_status;      /* where it gives that of a child that failed */
    const char *topic_line; /* the line that shows the topic */
    const char *library;    /* the CUDA library that it speaks of */
    string_list importing;  /* the packages whose import it broke off */
    bool involves_gpu;      /* it speaks of the GPU, or passed through code that builds kernels */
    enum error_source source;
    const char *file; /* for ERROR_SOURCE_FILE: its name, and the line */
    long line;
    bool may_follow_fault; /* it is what a program gets from using something that failed to load */
};

/* What there is to compile with, where a run failed to. */
struct toolchain {
    library_list parts; /* each copy of every tool, and of the files that a build lacked */
};

/* The line that stands for the part of an output that was not kept. */
#define OUTPUT_GAP "[...]"

enum verification_kind {
    VERIFY_DRIVER,
    VERIFY_CONTEXT,
    VERIFY_KERNEL,
    VERIFY_CUBLAS,
    VERIFY_CUDNN,
    VERIFY_NVRTC,
    VERIFY_TOOLCHAIN,
    VERIFY_UNKNOWN,
};

enum step_status { STEP_SKIPPED, STEP_PASSED, STEP_FAILED };

struct verification_step {
    enum verification_kind kind;
    const char *detail, *library;
    enum step_status status;
    long gpu; /* from 1; 0 for a step that has none */
    long error, microseconds;
};

enum proof_level { PROOF_NONE, PROOF_RESOLVED, PROOF_LOADED, PROOF_RERUN };

enum proof_outcome {
    PROOF_UNTRIED,
    PROOF_WITHHELD, /* it does harm, or misses the fault */
    PROOF_NO_HELP,  /* it is right, and the failure stays */
    PROOF_PARTIAL,  /* the fault is gone, and another stands behind it */
    PROOF_FIXED,
};

/* What trying a change to the environment showed. */
struct proof {
    const char *code, *library;      /* the finding that it was tried for */
    variable_list proposed, changes; /* `changes` adds what the faults behind the first one need */
    enum proof_level level;
    enum proof_outcome outcome;
    const char *detail;
};

struct member {
    const char *host;
    long pid, rank; /* the rank is -1 outside a job */
};
typedef LIST(struct member) member_list;

struct undefined_symbol {
    const char *symbol, *version, *needed_by;
};

/* What the trace lacks of a process. */
enum gap {
    GAP_NONE,
    GAP_ROUTINE,  /* loads that succeeded, once the trace was half full */
    GAP_FAILURES, /* also programs and failed loads that are not CUDA's */
    GAP_PROCESS,  /* all of it, because it is built for another C library */
    GAP_END,      /* all that came after the cap */
};

/* The processes that loaded the same things in the same way. */
struct process_group {
    member_list members;
    const char *program, *script, *directory;
    struct ending ending, run_ending;
    variable_list variables, later_variables;
    variable_list outer_variables; /* of the command that began the run; never stored */
    const char *framework_in_log, *nvcc_in_log; /* a title and a release; never stored */
    gpu_list assumed_gpus;                      /* the snapshot's; never stored */
    const char
        *assumed_driver; /* in an audit, the CUDA of one that another group loads; likewise */
    override_list overrides;
    const char *activation_script; /* of its conda environment, if one sets LD_LIBRARY_PATH */
    long address_limit;
    enum gap gap;
    bool is_secure, is_fork, is_first, files_not_inspected; /* unread: made from the trace alone */
    bool is_audit; /* of one package in an environment, as if it were imported */
    string_list assumed_directories, skipped_variants;
    library_list unchecked; /* files that an audit left out */
    library_list libraries, tools;
    library_list drivers; /* every libcuda in reach, where the one in use has trouble */
    library_list
        inconsistent_files; /* files that a package lists, and that are gone, altered or shared */
    request_list requests;
    LIST(struct fault) faults;
    LIST(struct undefined_symbol) undefined_symbols;
    struct python_environment *python;
    struct toolchain *toolchain;
    struct machine *machine;
    struct driver_answer *driver;
    LIST(struct verification_step) verification;
    LIST(struct proof) proofs;

    const char *output;            /* the start and end of one member's standard error */
    const char *redirected_output; /* the part of it that the user may not have seen */
    bool lacks_end_of_output, continued_after_output;
    bool is_excerpt;                 /* as in a bundle: `output` has only some lines, */
    const struct failure *failure;   /* and this is what the whole of it ended with */
    long end_order;                  /* of a process that failed; higher if it ended later */
    bool has_driver_log;             /* so a failed call would be among the driver's errors */
    driver_error_list driver_errors; /* by when each last happened */
    gpu_use_list gpu_uses;

    long framework_run;          /* from 1, in the snapshot's list; 0 outside any */
    bool lacks_device_code;      /* nothing was to be judged by it, so it was not read */
    bool is_mapping_gpu;         /* a running process, which has started the driver */
    const struct run_as *run_as; /* where probes for it must run; never stored */
};

enum device { DEVICE_FAILED, DEVICE_CPU, DEVICE_GPU };

/* One framework's computation under `doctor`. */
struct framework_run {
    const char *title, *package, *version;
    enum device device;
    const char *condition; /* what it took to get there */
    long seconds_allowed;  /* if it ran out of them */
};

/* For a run that the user did not name. */
struct recency {
    long age_seconds;
    long untraced_caller; /* a process above us that the user may have meant; or 0 */
};

enum untraced_reason {
    UNTRACED_UNKNOWN,  /* a reason that a later release wrote */
    UNTRACED_LAUNCHER, /* it runs its command in a container, or on another host */
    UNTRACED_NO_PRELOAD,
    UNTRACED_STATIC,
    UNTRACED_SETUID,
    UNTRACED_MUSL,
};

/* A program of the run whose work the shim could not follow. */
struct untraced_program {
    const char *path;
    enum untraced_reason reason;
    bool is_first;         /* the run's first process ended as this program */
    bool has_cuda_code;    /* it links to a CUDA library, or has device code */
    bool can_run_commands; /* it imports an exec function, as a shell or `timeout` does */
    bool has_traced_child, has_cuda_in_child;
};

enum source { SOURCE_TRACE, SOURCE_FILES, SOURCE_MACHINE, SOURCE_LOG };

struct snapshot {
    enum source source;
    long trace_size;       /* when it was collected */
    gpu_list assumed_gpus; /* from --gpu */
    enum proof_level proved_to;
    /* Of the run; a shell script that loads nothing has no group to say so. */
    bool has_failed;
    struct ending ending;
    LIST(struct process_group) groups;
    string_list limits;     /* what could not be observed, and where trace and model disagree */
    const char *blind_spot; /* the first of those limits that may hide a fault */
    LIST(struct untraced_program) untraced;
    const char *log; /* the program's output, with its lines in order */
    struct inventory *inventory;
    LIST(struct framework_run) framework_runs;
    const char *image;       /* from --root */
    long pid;                /* from --pid */
    struct recency *recency; /* never stored */
    bool is_received;        /* some of it came in a bundle; never stored */
};
typedef LIST(struct snapshot) snapshot_list;

#define UNRECORDED_ENDING "how the program ended was not recorded; it may have been killed"

/* Adds a limit past which nothing can be called ok. */
void add_blind_spot(struct snapshot *snapshot, const char *limit);
/* Of a job, that of the first run that failed. */
struct ending run_ending_of(const struct snapshot *snapshot);
/* What is diagnosed apart: the groups outside any framework's run, and then each of those runs. */
snapshot_list split_by_framework_run(const struct snapshot *snapshot);
/* The first with the most to say of Python, or else the first; NULL if there is none. */
struct process_group *main_group(const struct snapshot *snapshot);

const char *variable_of(variable_list variables, const char *name);
/* The value of the first of those names, which spaces separate, that is set and not empty. */
const char *first_variable_of(variable_list variables, const char *names);
/* "array task 3, step 0"; NULL outside both. */
const char *job_step_of(variable_list variables);
void set_variable(variable_list *variables, const char *name, const char *value);
variable_list with_changes(variable_list variables, variable_list changes);
bool same_changes(variable_list left, variable_list right);
/* NULL if the process got the variable as the run began with it. */
const struct override *override_of(override_list overrides, const char *name);
/* A failed lookup that its caller may not survive. CUDA's own libraries, and programs that fill a
 * table, go on after theirs. */
bool may_be_fatal_miss(const struct request *lookup);
/* A forward-compatibility libcuda, by its package, or the directory that it is in or links to. */
bool is_compat_driver(const struct library *library);
void set_provider(struct fault *fault, const struct provider *provider);
/* The visible ones. Empty unless all are of one architecture, since CUDA numbers them otherwise
 * than NVML does. */
gpu_list visible_gpus_if_alike(gpu_use_list uses);
/* "exited with status 1". */
const char *ending_text(struct ending ending) NONNULL_RESULT;
bool ended_badly(struct ending ending);
bool has_ended(struct ending ending);
/* The loader refuses the program, and so no ending was recorded. */
bool failed_to_start(const struct process_group *group);
bool process_failed(const struct process_group *group);
/* With the status that the loader gives. */
bool was_ended_by_loader(const struct process_group *group);
/* From outside, as a launcher stops the other ranks once one fails. */
bool was_stopped(const struct process_group *group);
bool has_rank(const struct process_group *group);
/* The first loaded library whose stem matches the patterns. */
struct library *loaded_library(const struct process_group *group, const char *stems);
struct library *library_at(const struct process_group *group, const char *path);
/* The libcuda that the program called, or else the first that it loaded. */
struct library *driver_in_use(const struct process_group *group);
/* The process's own last cuInit; NULL if none was recorded. */
const struct request *driver_init(const struct process_group *group);
/* It comes last, and takes over the count of an earlier one of the same call, kernel and file. */
void merge_driver_error(driver_error_list *errors, struct driver_error *error);
/* As the process last had them. */
variable_list latest_variables(const struct process_group *group);
const char *latest_variable_of(const struct process_group *group, const char *name);
/* The one, such as CC, whose value is that program or begins with it; or NULL. */
const char *variable_naming_tool(const struct process_group *group, const char *program);
/* By its name, or because a variable such as CC names it. NULL for any other program. */
const struct tool_kind *tool_kind_in_group(const struct process_group *group, const char *program);
/* "nvidia-cublas-cu12 12.4.5.8", or NULL. */
const char *package_text(const struct library *library);
/* "/path/libx.so  12.1.105  (package)" */
const char *library_text(const struct library *library) NONNULL_RESULT;

#endif
