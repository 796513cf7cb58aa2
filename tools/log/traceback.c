#include "log/traceback.h"

#include "base/path.h"
#include "base/pattern.h"
#include "knowledge/failures.h"

const char *file_of_frame(const char *frame)
{
    const char *file = first_capture(frame, frame_place_pattern, "file");
    return file ? replace_all(file, "\\", "/") : NULL;
}

static bool is_inline_code(const char *file)
{
    return matches_any(file, "<string> <stdin>");
}

static bool is_in_standard_library(const char *frame)
{
    return has_match(first_capture(frame, frame_place_pattern, "file"), standard_library_pattern);
}

/* A package may also come from a source tree or from PYTHONPATH. So the user's files are only the
 * script that was started, and those in or below its directory. */
static bool is_in_users_file(string_list frames)
{
    const char *innermost = file_of_frame(LAST(frames));
    if (!innermost || is_in_standard_library(LAST(frames)))
        return false;
    /* A package's exec() is also "<string>", and multiprocessing starts its workers with -c. */
    if (is_inline_code(innermost))
        return !ANY(frame, frames, !is_inline_code(file_of_frame(frame)));
    const char *script = file_of_frame(FIND(
        frame, frames, !is_in_standard_library(frame) && !is_inline_code(file_of_frame(frame))));
    if (*innermost == '<' || has_match(innermost, installed_file_pattern) ||
        has_match(script, installed_file_pattern))
        return false;
    /* Code that came with -c is no script, so what it imports may be anything. */
    if (is_inline_code(file_of_frame(FIRST(frames))) &&
        !ANY(frame, frames, contains(frame, "/multiprocessing/")))
        return false;
    /* An error while a package is imported points at the environment, wherever the package is. */
    if (ANY(frame, frames,
            contains(frame, "__init__.py\", line") && ends_with(frame, "in <module>")))
        return false;
    return equal(innermost, script) || is_inside(innermost, directory_of(script)) ||
           (!strchr(script, '/') && *innermost != '/');
}

/* Native code has no frame, so its errors seem to be raised by the statement that called it. */
static bool is_from_native_code(const struct exception *exception)
{
    return exception->statement && !has_match(exception->statement, "\\b(raise|assert)\\b") &&
           !has_match(exception->type, python_type_pattern) &&
           !has_match(exception->text, shape_error_pattern);
}

static bool is_about_environment(const struct exception *exception)
{
    if (has_match(exception->text, gpu_subject_pattern))
        return true;
    if (has_match(exception->type, lookup_type_pattern))
        return false;
    /* An assert with no message and no source may have tested anything. */
    bool says_nothing = !exception->statement && equal(exception->text, "AssertionError");
    return says_nothing || has_match(exception->text, environment_subject_pattern) ||
           has_match(exception->statement, gpu_subject_pattern) ||
           has_match(exception->statement, "(?i)device|\\bimport\\b");
}

bool is_raised_by_program(const struct exception *exception)
{
    return is_in_users_file(exception->frames) &&
           !ANY(frame, exception->frames, has_match(frame, importing_pattern)) &&
           !is_from_native_code(exception) && !is_about_environment(exception);
}
