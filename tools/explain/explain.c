#include "explain/explain.h"

#include "explain/log_rules.h"
#include "knowledge/causes.h"

#include <ctype.h>

#define MOST_FINDINGS 50
#define LONGEST_WORD 2048
#define WORD_ENDS " '\"`:;,()[]{}<>=|"

struct finding *log_finding(struct log *log, const char *code, const char *library)
{
    EACH (finding, log->findings)
        if (equal(finding->code, code) &&
            (equal(finding->library, library) || has_string(finding->libraries, library)))
            return NULL;
    if (log->findings.count >= MOST_FINDINGS)
        return NULL;
    struct finding *finding =
        PUSH(log->findings,
             NEW(struct finding, .code = code, .library = library, .severity = SEVERITY_ERROR));
    add_unique(&finding->libraries, library);
    return finding;
}

void list_candidates(struct finding *finding, const char *codes, const char *how_to_tell)
{
    finding->candidates = split(codes, " ");
    EACH (code, finding->candidates)
        say(finding, "maybe", "%s: %s", code, cause_coded(code)->meaning);
    if (how_to_tell)
        say(finding, "to tell", "%s", how_to_tell);
    advise(
        finding, NULL,
        "run the program as cudatrace run -- COMMAND on that machine, which decides between these");
}

void advise_by_code(struct finding *finding)
{
    const struct cause *cause = cause_coded(finding->code);
    advise(finding, NULL, "%s", cause->fix);
    if (cause->wrong_advice)
        say(finding, "no help", "%s", cause->wrong_advice);
}

const char *word_before(const struct log *log, const char *end)
{
    const char *start = end;
    while (start > log->text && end - start < LONGEST_WORD && !strchr(WORD_ENDS, start[-1]))
        start--;
    return copy_text(start, (size_t)(end - start));
}

const char *word_at(const char *start)
{
    size_t length = 0;
    while (length < LONGEST_WORD && !strchr(WORD_ENDS, start[length]))
        length++;
    while (length && start[length - 1] == '.')
        length--;
    return copy_text(start, length);
}

static const char *driver_version_in(const char *text)
{
    static const char *const markers[] = {"Kernel Module ",
                                          "Kernel Module for x86_64 ",
                                          "Kernel Module for aarch64 ",
                                          "Driver Version: ",
                                          "Driver Version : ",
                                          "Nvidia driver version: ",
                                          "kernel reported version is: "};
    EACH_ROW (marker, markers) {
        const char *version = after(text, *marker);
        if (version && isdigit((unsigned char)*version) && leading_number(version) >= 100)
            return version_fields(version, 3);
    }
    return NULL;
}

static int decided_first(const void *left_item, const void *right_item)
{
    const struct finding *left = left_item, *right = right_item;
    return left->severity != right->severity ? (int)right->severity - (int)left->severity
                                             : (int)(right->likelihood - left->likelihood);
}

finding_list explain_text(const char *text)
{
    struct log log = {.text = text, .driver_version = driver_version_in(text)};
    explain_loader_messages(&log);
    explain_cuda_messages(&log);
    SORT(log.findings, decided_first);
    return log.findings;
}
