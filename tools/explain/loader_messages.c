/* What glibc's loader, and the programs that quote it, print. */
#include "base/demangle.h"
#include "diagnose/installing.h"
#include "explain/log_rules.h"
#include "knowledge/frameworks.h"
#include "knowledge/libraries.h"
#include "knowledge/releases.h"

#define MOST_MESSAGES 5000
#define MOST_LIBRARIES 64

/* Visits each place where the marker stands. */
#define EACH_MESSAGE(at, log, marker)                                                              \
    for (const char *at = strstr((log)->text, marker), *count = NULL;                              \
         at && (size_t)count < MOST_MESSAGES;                                                      \
         at = strstr(at + 1, marker), count = (const char *)((size_t)count + 1))

static const struct framework_kind *framework_in(const struct log *log)
{
    for (const struct framework_kind *kind = framework_kinds;
         kind < framework_kinds + framework_kind_count; kind++)
        if (contains(log->text, format("%s/", kind->module)) ||
            contains(log->text, format("import %s", kind->module)))
            return kind;
    return NULL;
}

/* By the words around the message: "UserWarning: ..." before it, or "(ignored)" behind. */
static bool was_survived(const struct log *log, const char *at)
{
    enum { LONGEST_PREAMBLE = 200, LONGEST_MESSAGE = 100 };
    size_t length = (size_t)(at - log->text);
    length = length < LONGEST_PREAMBLE ? length : LONGEST_PREAMBLE;
    const char *warning = after(copy_text(at - length, length), "Warning: ");
    return (warning && !strcasestr(warning, "error")) ||
           contains(copy_text(at, strnlen(at, LONGEST_MESSAGE)), "(ignored)");
}

static bool is_harmless(const struct log *log, const char *name)
{
    const struct framework_kind *kind = framework_in(log);
    if (starts_with(name, "libnvinfer") &&
        contains(log->text, "Falling back to ['CUDAExecutionProvider'"))
        return true;
    enum optionality optionality =
        optionality_of(name, kind ? format("/%s/", kind->module) : "", true);
    return optionality == OPTIONAL_PLUGIN || optionality_of(name, "", false) == OPTIONAL_PLUGIN ||
           (optionality == OPTIONAL_FEATURE && starts_with(name, "libnvinfer") && kind &&
            equal(kind->module, "tensorflow"));
}

static void explain_missing_driver(struct log *log, const char *name)
{
    /* A working driver often lacks the bare name. */
    bool is_decided = !log->driver_version && library_suffix(name);
    struct finding *finding = log_finding(log, is_decided ? "no-driver" : "unexplained",
                                          is_driver_library(name) ? name : "libcuda.so.1");
    if (!finding)
        return;
    finding->likelihood = 1;
    headline(finding, "%s, which only the NVIDIA driver provides, is not visible to the program",
             name);
    if (is_decided) {
        advise_by_code(finding);
        say(finding, "note",
            "if nvidia-smi works in the same place, the driver is there but off the path: "
            "not-on-path");
        return;
    }
    if (log->driver_version)
        say(finding, "driver", "the log shows driver %s", log->driver_version);
    list_candidates(finding,
                    library_suffix(name) ? "no-driver not-on-path"
                                         : "missing-link no-driver not-on-path",
                    "ldconfig -p | grep libcuda, run inside the program's own container or job");
}

static void explain_missing(struct log *log, string_list names, enum severity severity)
{
    const char *name = names.items[0];
    struct finding *finding = log_finding(log, "unexplained", name);
    if (!finding)
        return;
    struct release_range range = {0};
    EACH (each, names)
        if (!range.first || (cuda_releases_of(each).first &&
                             equal(cuda_releases_of(each).first, cuda_releases_of(each).last)))
            range = cuda_releases_of(each);
    finding->libraries = names;
    finding->severity = severity;
    /* TensorFlow says this as it is imported, in programs that never use it for the GPU. */
    finding->likelihood = -(names.count == 1 && starts_with(name, "libcudart") &&
                            contains(log->text, "Ignore above cudart dlerror"));
    headline(finding,
             "%s%s was not found; the log does not say whether it is absent or only off the path",
             join_prose(names), range.first ? format(" (CUDA %s)", release_range_text(range)) : "");
    const struct framework_kind *framework = framework_in(log);
    const char *first, *last,
        *compiler = version_fields(after(log->text, "Cuda compilation tools, release "), 2);
    if (range.first)
        say(finding, "release", "%s belongs to CUDA %s", name, release_range_text(range));
    if (range.first && framework &&
        framework_releases_for(framework->title, range.first, &first, &last))
        say(finding, "built", "%s %s to %s need%s CUDA %s", framework->title, first, last,
            equal(first, last) ? "s" : "", release_range_text(range));
    if (compiler)
        say(finding, "toolkit",
            "the log shows nvcc %s, though another release may be installed beside it", compiler);
    const char *codes = framework_with_library(name) ? "not-on-path stale-extension cpu-only-build"
                        : library_suffix(name) ? "version-not-installed not-on-path not-installed"
                                               : "missing-link not-on-path not-installed";
    list_candidates(finding, codes,
                    format("find / -name %s 2>/dev/null: that very name means not-on-path, only "
                           "others version-not-installed, none not-installed",
                           shell_quote(format("%s.so*", library_stem(name)))));
    if (range.first && leading_number(range.first) == leading_number(range.last))
        advise_installing(finding, names,
                          leading_number(range.first) >= 12 ? version_fields(range.first, 1)
                                                            : range.last);
}

static string_list missing_names(struct log *log)
{
    static const char *const after_name[] = {": cannot open shared object file", " => not found",
                                             " is not found or cannot be loaded"};
    static const char *const before_name[] = {"Could not load dynamic library '",
                                              "Could not load library ", "Unable to load any of {",
                                              "nvrtc: error: failed to open "};
    string_list names = {0};
    EACH_ROW (marker, after_name)
        EACH_MESSAGE (at, log, *marker)
            if (!starts_with(at + strlen(*marker), ": Permission") &&
                names.count < MOST_LIBRARIES && is_library_name(word_before(log, at)))
                add_unique(&names, base_name(word_before(log, at)));
    /* Where the loader's own words follow, they name the file that is really missing. */
    EACH_ROW (marker, before_name)
        EACH_MESSAGE (at, log, *marker) {
            const char *name = base_name(word_at(at + strlen(*marker))),
                       *rest = copy_text(at, strnlen(at, 160));
            bool is_cudnn_list = *marker == before_name[2];
            if (is_cudnn_list)
                name = format("%s.so.%s", library_stem(name),
                              version_fields(or_else(library_suffix(name), "9"), 1));
            if (is_library_name(name) && names.count < MOST_LIBRARIES &&
                (is_cudnn_list || starts_with(*marker, "nvrtc") || !contains(rest, "rror: ")))
                add_unique(&names, name);
        }
    return names;
}

static bool was_always_survived(const struct log *log, const char *name)
{
    const char *message = format("%s: cannot open", name);
    EACH_MESSAGE (at, log, message)
        if (!was_survived(log, at))
            return false;
    return contains(log->text, message);
}

static void explain_missing_libraries(struct log *log)
{
    string_list names = missing_names(log), cuda = {0};
    EACH (name, names) {
        if (is_harmless(log, name)) {
            struct finding *finding = log_finding(log, "not-installed", name);
            if (finding) {
                finding->severity = SEVERITY_NOTE;
                headline(finding,
                         "%s is optional; its absence does not keep the program off the GPU", name);
            }
        } else if (comes_with_driver(name)) {
            explain_missing_driver(log, name);
        } else if (is_cuda_library(name)) {
            PUSH(cuda, name);
        } else {
            explain_missing(log, split(name, ""),
                            was_always_survived(log, name) ? SEVERITY_NOTE : SEVERITY_ERROR);
        }
    }
    if (cuda.count)
        explain_missing(log, cuda, SEVERITY_ERROR);
}

static void explain_driver_symbol(struct log *log, struct finding *finding, const char *release)
{
    const char *level = release_of_driver(log->driver_version), *symbol = finding->symbol;
    say(finding, "symbol", "%s came with CUDA %s, and driver %s", symbol, release,
        or_else(driver_for_release(release), "of that time"));
    if (level)
        say(finding, "driver", "the log shows driver %s, which supports CUDA %s",
            log->driver_version, level);
    if (level && compare_versions(level, release) < 0) {
        finding->code = "driver-too-old";
        headline(finding, "driver %s supports CUDA %s, and %s came with CUDA %s",
                 log->driver_version, level, symbol, release);
        advise(finding, NULL,
               "upgrade the NVIDIA driver to %s or newer, or use a build for CUDA %s",
               or_else(driver_for_release(release), "a later one"), level);
        return;
    }
    const char *test = format("readelf -d %s | grep libcuda: no line means underlinked",
                              shell_word(finding->needed_by));
    if (level && compare_versions(release, "11") < 0) {
        finding->code = "underlinked";
        headline(finding, "the driver has %s, so %s was not linked to libcuda", symbol,
                 base_name(finding->needed_by));
        say(finding, "confirm", "%s", test);
        advise_by_code(finding);
    } else if (level) {
        headline(
            finding,
            "the driver has %s, so the program is not linked to libcuda, or loads another copy",
            symbol);
        list_candidates(finding, "underlinked compat-mismatch stub-driver", test);
    } else {
        headline(
            finding,
            "%s is undefined: the driver is older than CUDA %s, or %s was not linked to libcuda",
            symbol, release, base_name(finding->needed_by));
        list_candidates(
            finding, "underlinked driver-too-old",
            format("%s; otherwise read the version in /proc/driver/nvidia/version", test));
    }
}

static void explain_symbol(struct log *log, const char *user, const char *symbol,
                           const char *version)
{
    const struct cuda_library *family = cuda_library_exporting(symbol);
    const struct framework_kind *framework = framework_with_symbol(demangled_name(symbol));
    const char *release = release_of_driver_symbol(symbol);
    const char *library = is_library_name(version) ? version
                          : release                ? "libcuda.so.1"
                          : family                 ? format("%s.so", until(family->stems, " "))
                                                   : base_name(user);
    struct finding *finding = log_finding(log, "unexplained", library);
    if (!finding)
        return;
    finding->symbol = symbol;
    finding->needed_by = user;
    say(finding, "needs", "%s", demangle(symbol));
    say(finding, "from", "%s", user);
    string_list parts = split(after(symbol, "__nvJitLink"), "_");
    if (release) {
        explain_driver_symbol(log, finding, release);
    } else if (framework && !contains(symbol, "cxx11") &&
               !contains(demangle(symbol), "std::string")) {
        finding->code = "stale-extension";
        headline(finding, "%s was built for another version of %s", base_name(user),
                 framework->title);
        advise_by_code(finding);
    } else if (framework) {
        headline(finding, "%s was built for another version of %s, or for its other C++ ABI",
                 base_name(user), framework->title);
        list_candidates(
            finding, "cxx-abi-mismatch stale-extension",
            "cudatrace check on that file shows the nearest symbol that the framework has");
    } else {
        headline(finding, "%s needs %s, and %s", base_name(user),
                 parts.count == 3
                     ? format("nvJitLink %s.%s or newer", parts.items[1], parts.items[2])
                     : demangle(symbol),
                 family ? format("the copy of %s that loaded does not have it", family->title)
                        : "no library that loaded has it");
        list_candidates(finding,
                        *version ? "shadowed-library already-loaded library-too-old"
                                 : "shadowed-library library-too-old underlinked",
                        "if it works with LD_LIBRARY_PATH unset, it is shadowed-library; if it "
                        "works when imported first, already-loaded");
    }
}

/* After a dlsym, the file in the message is the one that lacks the symbol. */
static void explain_lookup(struct log *log, const char *path, const char *symbol)
{
    struct finding *finding = log_finding(log, "unexplained", base_name(path));
    if (!finding)
        return;
    finding->symbol = symbol;
    finding->culprit = path;
    finding->likelihood = -1;
    headline(finding, "the program looked for %s in %s, which does not have it", symbol, path);
    if (!comes_with_driver(path)) {
        list_candidates(finding, "library-too-old shadowed-library",
                        "whether a newer copy of that file is installed");
        return;
    }
    if (release_of_driver_symbol(symbol))
        say(finding, "symbol", "%s came with CUDA %s", symbol, release_of_driver_symbol(symbol));
    list_candidates(finding, "driver-too-old stub-driver compat-mismatch",
                    "if that file is the installed driver's own, driver-too-old");
}

static void explain_symbols(struct log *log)
{
    const char *marker = ": undefined symbol: ", *old_marker = " not defined in file ";
    EACH_MESSAGE (at, log, marker) {
        const char *symbol = word_at(at + strlen(marker)),
                   *rest = at + strlen(marker) + strlen(symbol);
        const char *path = word_before(log, at), *start = at - strlen(path);
        bool is_from_ctypes =
            start - log->text >= 2 && equal(word_before(log, start - 2), "AttributeError");
        size_t before = log->findings.count;
        if (*symbol &&
            (is_from_ctypes || comes_with_driver(path) || ends_with(path, "bitsandbytes_cpu.so")))
            explain_lookup(log, path, symbol);
        else if (*symbol)
            explain_symbol(log, path, symbol,
                           starts_with(rest, ", version ") ? word_at(rest + strlen(", version "))
                                                           : "");
        if (log->findings.count > before && was_survived(log, start))
            log->findings.items[before]->severity = SEVERITY_WARNING;
    }
    /* Before glibc 2.28: "USER: symbol NAME, version V not defined in file LIBRARY" */
    EACH_MESSAGE (at, log, ": symbol ") {
        const char *rest = copy_text(at, strnlen(at, 512));
        if (contains(rest, old_marker) && !starts_with(rest, ": symbol lookup"))
            explain_symbol(log, word_before(log, at), word_at(rest + strlen(": symbol ")),
                           word_at(after(rest, old_marker)));
    }
}

/* "LIBRARY: version `V' not found (required by USER)" */
static void explain_versions(struct log *log)
{
    EACH_MESSAGE (at, log, ": version ") {
        const char *quoted = at + strlen(": version ");
        const char *version = *quoted ? word_at(quoted + 1) : "",
                   *rest = *quoted ? quoted + 1 + strlen(version) : "";
        if (!*rest || !starts_with(rest + 1, " not found"))
            continue;
        const char *library = word_before(log, at),
                   *user = word_at(or_else(
                       after(copy_text(rest, strnlen(rest, 2048)), "required by "), "its_user"));
        bool is_glibc = starts_with(version, "GLIBC_"),
             is_renamed = is_cuda_library(version) && equal(version, base_name(library));
        struct finding *finding = log_finding(log,
                                              is_glibc     ? "glibc-too-old"
                                              : is_renamed ? "renamed-library"
                                                           : "unexplained",
                                              is_glibc ? "libc.so.6" : base_name(library));
        if (!finding)
            continue;
        finding->symbol = version;
        finding->needed_by = user;
        finding->culprit = is_glibc ? user : library;
        headline(finding,
                 is_renamed ? "%s is another version under that name: it lacks %s, which %s needs"
                            : "%s lacks version %s, which %s needs",
                 library, version, base_name(user));
        if (is_glibc || is_renamed)
            advise_by_code(finding);
        else
            list_candidates(finding, "library-too-old already-loaded shadowed-library",
                            "whether a newer copy is installed, as conda's libstdc++ often is");
    }
}

/* These follow the file's name. Several codes mean that the text cannot decide. */
static const struct {
    const char *text, *codes, *problem;
} file_messages[] = {
    {": file too short", "damaged-file", "is empty or cut short"},
    {": invalid ELF header", "damaged-file",
     "is not a library: it may be a link or a Git LFS pointer saved as text"},
    {": ELF load command past end of file", "damaged-file", "is cut short"},
    {": wrong ELF class", "wrong-architecture", "is for another word size"},
    {": cannot open shared object file: Permission denied", "permission-denied",
     "may not be read by this user"},
    {": cannot enable executable stack", "executable-stack",
     "asks for an executable stack, which the system refuses"},
    {": cannot allocate memory in static TLS block", "static-tls",
     "needs static thread-local storage, and too little is left"},
    {": failed to map segment from shared object", "noexec-mount address-space-limit",
     "could not be mapped into memory"},
};

void explain_loader_messages(struct log *log)
{
    explain_missing_libraries(log);
    explain_symbols(log);
    explain_versions(log);
    EACH_ROW (message, file_messages) {
        EACH_MESSAGE (at, log, message->text) {
            const char *path = word_before(log, at);
            bool is_open = strchr(message->codes, ' ');
            struct finding *finding =
                log_finding(log, is_open ? "unexplained" : message->codes, base_name(path));
            if (!finding)
                continue;
            finding->culprit = path;
            /* Programs that try every libcuda pass over the 32-bit one. */
            if (contains(path, "i386") && contains(log->text, replace_all(path, "i386", "x86_64")))
                finding->severity = SEVERITY_NOTE;
            headline(finding, "%s %s", path, message->problem);
            if (is_open)
                list_candidates(finding, message->codes,
                                "findmnt -T on the file shows noexec; ulimit -v shows a limit");
            else
                advise_by_code(finding);
        }
    }
}
