#include "pytest_report.h"

#include "run.h"
#include "stderr_copy.h"
#include "text.h"

#include <unistd.h>

bool is_pytest;

/* The report follows a heading, FAILURES or ERRORS. Within it, what a test printed has a heading
 * of its own, and lasts until that of the next test. */
static enum { OUTSIDE, IN_REPORT, IN_TEST_OUTPUT } place;

void pytest_report_begin(int count, char **arguments)
{
    if (count < 2 || !arguments || !trace_after_prefix(file_name_of(arguments[0]), "python"))
        return;
    int i = 1;
    while (i < count && *arguments[i] == '-')
        i += text_equal(arguments[i], "-X") || text_equal(arguments[i], "-W") ? 2 : 1;
    const char *script = i < count ? arguments[i] : "";
    is_pytest =
        text_equal(file_name_of(script), "pytest") || text_equal(file_name_of(script), "py.test");
}

static void follow_headings(const char *line, size_t length)
{
    if (bytes_have(line, length, "= FAILURES =") || bytes_have(line, length, "= ERRORS =") ||
        (place == IN_TEST_OUTPUT && bytes_have(line, length, "____ ")))
        place = IN_REPORT;
    else if (bytes_have(line, length, "==== "))
        place = OUTSIDE;
    else if (place == IN_REPORT && bytes_have(line, length, "- Captured "))
        place = IN_TEST_OUTPUT;
}

/* The user chose where the output of the run's first process goes, and can read it there. */
static enum stderr_target target_of_stdout(void)
{
    struct stat status = {0};
    const char *pid = text_find(run.id, "-");
    if (SYSCALL(SYS_fstat, STDOUT_FILENO, &status) != 0 || is_memory_device(&status))
        return STDERR_DISCARDED;
    bool is_first = pid && *++pid && (long)parse_number(&pid, 10) == current_pid();
    return is_first || is_original_stderr(&status) ? STDERR_ORIGINAL : STDERR_REDIRECTED;
}

void pytest_report_add(const char *text, size_t length)
{
    /* The target comes first: /dev/null accepts a pointer that cannot be read. */
    enum stderr_target target = target_of_stdout();
    for (size_t start = 0, end = 0; target != STDERR_DISCARDED && start < length; start = end) {
        while (end < length && text[end++] != '\n')
            continue;
        follow_headings(text + start, end - start);
        if (place == IN_REPORT)
            stderr_copy_add_for(target, text + start, end - start);
    }
}
