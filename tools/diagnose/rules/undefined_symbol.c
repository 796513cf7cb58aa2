/* A symbol or a symbol version is missing, and no other copy of its library is to blame. The loader
 * names the file that needs it; these rules find the file that is at fault. */
#include "diagnose/rules.h"
#include "fix/remedies.h"
#include "query/paste.h"

static bool needs_newer_glibc(const struct symptom *symptom)
{
    return matches_any(symptom->fault->version, "GLIBC_[2-9]* GLIBC_ABI_*");
}

static void explain_old_glibc(struct finding *finding, const struct symptom *symptom)
{
    const char *glibc = symptom->machine->glibc;
    headline(finding, "%s was built for a newer system: it needs %s, and this one has %s",
             requester_name(symptom), symptom->fault->version,
             glibc ? format("glibc %s", glibc) : "an older glibc");
    const struct library *copy = symptom->fault->requester,
                         *better = best_copy(copy->name, copy->later_copies);
    finding->culprit = copy->path;
    if (better)
        add_unique(&finding->libraries, copy->name);
    offer_better(finding, copy, better);
    advise(finding, NULL,
           "use a build made for an older system, build it here, or run in a newer image; never "
           "replace glibc by hand");
}

/* The symbol exists, in a library that the requester is not linked to. A log shows that only for
 * driver functions from before CUDA 11, which every libcuda has, even a stub. */
static bool is_underlinked(const struct symptom *symptom)
{
    const char *driver_cuda = driver_cuda_version_in_log(symptom),
               *release = release_of_driver_symbol(symptom->fault->symbol);
    if (driver_cuda)
        return !symptom->fault->is_direct && compare_versions(driver_cuda, release) >= 0 &&
               leading_number(release) < 11;
    return symptom->fault->provider_is_out_of_scope && !symptom->may_be_fine;
}

static bool might_be_underlinked(const struct symptom *symptom)
{
    return !symptom->fault->is_direct && !symptom->fault->version &&
           !framework_with_symbol(symptom->fault->symbol);
}

/* Prefers a copy for the CUDA in use, and then one from pip or conda. */
static const struct library *fitting_copy(const struct symptom *symptom)
{
    int major = leading_number(cuda_in_use(symptom->group, symptom->fault->requester));
    library_list suitable = FILTER(copy, symptom->copies, copy->is_suitable);
    library_list for_cuda =
        FILTER(copy, suitable, major && cuda_major_of(soname_of(copy)) == major);
    library_list best = for_cuda.count ? for_cuda : suitable;
    return FIND(copy, best, copy->owners.count && is_pip_or_conda(copy->owners.items[0]->manager))
               ?: FIRST(best);
}

static void explain_underlinked(struct finding *finding, const struct symptom *symptom)
{
    const struct library *provider = symptom->fault->found ?: fitting_copy(symptom);
    const char *name = provider ? soname_of(provider) : symptom->subject,
               *stem = library_stem(name);
    finding->culprit = symptom->fault->requester->path;
    finding->library = name;
    headline(finding, "%s uses %s, but was not linked to %s", requester_name(symptom),
             need_text(symptom->fault), name);
    if (symptom->files_not_inspected) {
        add_evidence(finding, "driver", "%s", symptom->machine->module_version);
        add_evidence(finding, "confirm", "readelf -d %s | grep libcuda prints no line",
                     shell_word(finding->culprit));
    } else {
        show_links(finding, symptom);
    }
    if (provider)
        show_file(finding, "has it", provider);
    else if (!symptom->files_not_inspected)
        add_evidence(finding, "note",
                     "no installed copy of %s has it, so that library must be installed as well",
                     name);
    const char *release = release_of_driver_symbol(symptom->fault->symbol);
    if (release && (provider || symptom->files_not_inspected))
        add_evidence(finding, "note",
                     "the function came with CUDA %s, and this driver has it; a newer driver would "
                     "change nothing",
                     release);
    if (provider)
        propose_preloading(finding, provider);
    advise(finding, NULL,
           "relink it with -l%s after its object files; with --as-needed, a library named before "
           "them is dropped",
           stem + (starts_with(stem, "lib") ? 3 : 0));
}

static void show_nearest_symbol(struct finding *finding, const struct symptom *symptom)
{
    if (symptom->fault->nearest)
        add_evidence(finding, "nearest", "%s", demangle(symptom->fault->nearest));
}

static bool has_other_abi(const struct symptom *symptom)
{
    return symptom->file && differ_only_in_abi(symptom->fault->symbol, symptom->fault->nearest) &&
           !conda_framework_under_wheel(symptom);
}

static bool might_have_other_abi(const struct symptom *symptom)
{
    const char *symbol = symptom->fault->symbol;
    return framework_with_symbol(symbol) &&
           (contains(symbol, "cxx11") || contains(demangle(symbol), "std::string"));
}

static void explain_other_abi(struct finding *finding, const struct symptom *symptom)
{
    int cxx11_abi = contains(symptom->fault->nearest, "cxx11");
    headline(finding, "%s and %s were built with different C++ string ABIs",
             requester_name(symptom), symptom->subject);
    show_culprit(finding, "loaded", symptom->file);
    show_nearest_symbol(finding, symptom);
    finding->culprit = symptom->fault->requester->path;
    if (framework_with_library(symptom->subject) == framework_with_package("torch"))
        advise_fitting_release(finding,
                               distribution_owning(finding->group, symptom->fault->requester));
    advise(finding, NULL,
           "%sinstall the build of %s for %s's ABI, or rebuild it with -D_GLIBCXX_USE_CXX11_ABI=%d",
           or_prefix(finding), requester_name(symptom), symptom->subject, cxx11_abi);
}

/* The framework that should have had the symbol, judged by the library, its path or the symbol. */
static const struct framework_kind *framework_lacking(const struct symptom *symptom)
{
    const struct framework_kind *kind =
        symptom->file ? framework_with_library(symptom->subject) : NULL;
    if (!kind && symptom->file && !is_cuda_library(symptom->subject))
        kind = framework_owning_path(symptom->file->path);
    if (!kind && symptom->kind == SYMPTOM_NO_SYMBOL)
        kind = framework_with_symbol(symptom->fault->symbol);
    /* A symbol that was cut short in a paste cannot be demangled. */
    if (!kind && symptom->group->paste &&
        has_match(symptom->fault->symbol, "^_ZNK?(3c10|2at|5torch)\\d"))
        kind = framework_with_package("torch");
    return kind;
}

/* The symbol is a framework's, and no installed library has it. */
static bool is_stale_extension(const struct symptom *symptom)
{
    return framework_lacking(symptom) && !better_copy(symptom) &&
           !symptom->fault->provider_is_out_of_scope && !conda_framework_under_wheel(symptom);
}

static bool same_extension(const struct symptom *first, const struct symptom *other)
{
    return equal(first->fault->requester->path, other->fault->requester->path);
}

static void explain_stale_extension(struct finding *finding, const struct symptom *symptom)
{
    const char *title = framework_lacking(symptom)->title;
    headline(finding, "%s was built for another version of %s%s",
             or_else(symptom->group->paste ? package_that_failed(symptom) : NULL,
                     requester_name(symptom)),
             title,
             symptom->files_not_inspected && might_have_other_abi(symptom)
                 ? ", or for its other C++ ABI"
                 : "");
    show_culprit(finding, "loaded", symptom->file);
    show_nearest_symbol(finding, symptom);
    finding->culprit = symptom->fault->requester->path;
    if (!equal(title, "PyTorch") || !advise_exact_fix(finding, symptom))
        advise_rebuilding(finding, symptom->fault->requester, title);
}

/* True wherever a loaded library lacks the symbol; more specific causes have a higher priority. */
static bool has_old_provider(const struct symptom *symptom)
{
    return symptom->file && !symptom->may_be_fine;
}

static void explain_old_provider(struct finding *finding, const struct symptom *symptom)
{
    headline(finding, "%s is too old for %s: it lacks %s", library_title(symptom->subject),
             symptom->fault->is_direct ? "the program"
                                       : library_title(symptom->fault->requester->path),
             need_text(symptom->fault));
    show_culprit(finding, "loaded", symptom->file);
    add_evidence(finding, "found by", "%s", found_through_text(symptom->file));
    show_nearest_symbol(finding, symptom);
    if (!symptom->fault->version && !is_cuda_library(symptom->subject) && !better_copy(symptom))
        add_evidence(finding, "note",
                     "no installed library has the symbol; %s is only the most likely place for it",
                     symptom->subject);
    if (symptom->fault->is_direct)
        add_evidence(finding, "note",
                     "this was the program's last lookup before it failed; it is the cause only if "
                     "the program's own error names that function");
    show_other_copies(finding, symptom, NULL);
    if (better_copy(symptom))
        propose_replacing(finding, symptom->file, better_copy(symptom));
    advise_upgrading(finding, symptom->file, nvjitlink_release_of(symptom->fault->symbol));
}

static const struct framework *framework_without_file(const struct symptom *symptom)
{
    return installed_framework(symptom->group, framework_with_library(symptom->subject));
}

static bool wants_other_framework_build(const struct symptom *symptom)
{
    return !symptom->files_not_inspected && framework_without_file(symptom) &&
           !conda_framework_under_wheel(symptom);
}

static bool want_same_framework(const struct symptom *first, const struct symptom *other)
{
    return framework_without_file(first) == framework_without_file(other);
}

static void explain_other_framework_build(struct finding *finding, const struct symptom *symptom)
{
    const struct framework *framework = framework_without_file(symptom);
    finding->culprit = symptom->fault->requester->path;
    headline(finding, "%s was built for another %s: version %s has no %s", requester_name(symptom),
             framework->title, framework->version, symptom->subject);
    advise_rebuilding(finding, symptom->fault->requester, framework->title);
}

static bool is_companion_wheel(const struct symptom *symptom)
{
    return conda_framework_under_wheel(symptom) != NULL;
}

static bool are_of_same_package(const struct symptom *first, const struct symptom *other)
{
    return distribution_owning(first->group, first->fault->requester) ==
           distribution_owning(other->group, other->fault->requester);
}

static void explain_companion_wheel(struct finding *finding, const struct symptom *symptom)
{
    const struct framework *framework = conda_framework_under_wheel(symptom);
    const struct library *extension = symptom->fault->requester;
    finding->culprit = extension->path;
    finding->merge_key = package_text(extension);
    headline(finding, "%s is from pip, and is not built for conda's %s %s", package_text(extension),
             framework->title, framework->version);
    advise_rebuilding(finding, extension, framework->title);
}

const struct rule undefined_symbol_rules[] = {
    RULE(GLIBC_TOO_OLD, SYMPTOM_UNDEFINED, needs_newer_glibc, explain_old_glibc, always_same_cause),
    RULE(UNDERLINKED, SYMPTOM_UNDEFINED, is_underlinked, explain_underlinked,
         .might_match = might_be_underlinked),
    RULE(CXX_ABI_MISMATCH, SYMPTOM_UNDEFINED, has_other_abi, explain_other_abi, same_extension),
    RULE(STALE_EXTENSION, SYMPTOM_NOT_FOUND | SYMPTOM_UNDEFINED, is_companion_wheel,
         explain_companion_wheel, are_of_same_package),
    RULE(STALE_EXTENSION, SYMPTOM_UNDEFINED, is_stale_extension, explain_stale_extension,
         same_extension),
    RULE(STALE_EXTENSION, SYMPTOM_NOT_FOUND, wants_other_framework_build,
         explain_other_framework_build, want_same_framework, is_about_framework_library),
    RULE(LIBRARY_TOO_OLD, SYMPTOM_UNDEFINED, has_old_provider, explain_old_provider,
         .might_match = might_be_wrong_copy),
    {0},
};
