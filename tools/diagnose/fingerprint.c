#include "diagnose/fingerprint.h"

#include "base/pattern.h"
#include "knowledge/dlls.h"
#include "knowledge/frameworks.h"
#include "query/paste.h"

#include <inttypes.h>

/* The parts of a library count as one, since a program may miss any of them first. Before CUDA 11
 * a soname has the minor release too. */
static const char *library_key(const char *name, bool with_version)
{
    const char *soname = soname_for(base_name(name));
    const struct cuda_library *library = cuda_library_named(soname);
    const char *stem = library ? or_else(library->conda, until(library->stems, " "))
                               : until(library_stem(soname), ".");
    int fields = library && library->origin == FROM_TOOLKIT && cuda_major_of(soname) < 11 ? 2 : 1;
    return format(
        "%s%s", stem,
        if_known("-", with_version ? version_fields(library_suffix(soname), fields) : NULL, ""));
}

/* A message without what differs between machines: paths, addresses, times and sizes. */
static const char *message_key(const char *text)
{
    const char *prefix = "^.*?(?=\\b[\\w.]*(Error|Exception):)",
               *particulars =
                   "\\S*[/\\\\]\\S*|0x[0-9a-fA-F]+|(?<!rror |rror: |code )\\b\\d[\\d.:-]*|[^\\w]";
    return format("%08" PRIx32,
                  (uint32_t)hash_string(
                      0, replace_matches(replace_matches(text, prefix, ""), particulars, "")));
}

static const char *variables_changed_by(const struct finding *finding)
{
    const struct fix *fix = FIRST(finding->proposals) ?: FIRST(finding->fixes);
    return fix && fix->changes.count ? join(MAP_TO_STRINGS(change, fix->changes, change->name), "+")
                                     : NULL;
}

static const char *python_subject(const struct audit *audit)
{
    const struct distribution *package = audit->named ?: audit->raiser;
    return or_else(audit->absent_module, package ? package->name : NULL);
}

static const char *undecided_subject(const struct finding *finding, const struct symptom *first)
{
    if (first->fault && finding->library)
        return library_key(finding->library, true);
    if (first->status)
        return format("status-%ld", first->status);
    if (first->audit && first->audit->failure)
        return message_key(first->audit->failure->text);
    return message_key(first->message ? format("%s %s", first->summary, finding->library)
                                      : or_else(first->quote, finding->summary));
}

/* NULL where the code says it all. */
static const char *subject_of(const struct finding *finding, const struct symptom *first)
{
    const enum cause cause = finding->cause;
    if (causes[cause].is_machine_wide || comes_with_driver(finding->library) ||
        cause == CAUSE_DRIVER_TOO_OLD || cause == CAUSE_GLIBC_TOO_OLD ||
        cause == CAUSE_PTX_TOO_NEW || cause == CAUSE_NO_KERNEL_IMAGE)
        return cause == CAUSE_UNEXPLAINED && first ? undecided_subject(finding, first) : NULL;
    if (cause == CAUSE_BAD_SETTING && variables_changed_by(finding))
        return variables_changed_by(finding);
    if (!first)
        return finding->library ? library_key(finding->library, false)
                                : message_key(finding->summary);
    if (cause == CAUSE_UNEXPLAINED)
        return undecided_subject(finding, first);
    if (first->conflict && first->conflict->need->by)
        return format("%s+%s", first->conflict->need->by->name, first->conflict->need->name);
    if (first->framework)
        return framework_titled(first->framework->title)
                   ? framework_titled(first->framework->title)->module
                   : NULL;
    if (first->kind == SYMPTOM_IMPORT)
        return finding->merge_key;
    if (first->audit)
        return python_subject(first->audit);
    if (cause == CAUSE_STALE_EXTENSION || cause == CAUSE_CXX_ABI_MISMATCH)
        return package_that_failed(first);
    if (finding->library)
        return library_key(finding->library, first->kind == SYMPTOM_NOT_FOUND);
    return or_else(finding->group->paste && !first->message ? finding->merge_key : NULL,
                   first->message
                       ? message_key(or_else(first->message->summary, first->message->source))
                       : NULL);
}

const char *fingerprint_of(const struct finding *finding)
{
    const struct symptom *first = FIRST(finding->symptoms);
    if (first && first->pasted_finding && first->pasted_finding->fingerprint &&
        first->pasted_finding->cause == finding->cause)
        return first->pasted_finding->fingerprint;
    return format("%s%s", code_of(finding), if_known(":", subject_of(finding, first), ""));
}
