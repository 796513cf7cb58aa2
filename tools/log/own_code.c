/* Decides whether an exception comes from the user's own code. */
#include "log/exception.h"

#include "base/path.h"
#include "base/pattern.h"

static bool is_inline_code(const char *file)
{
    return matches_any(file, "<string> <stdin>");
}

static bool is_cell(const struct frame *frame)
{
    return equal(frame->file, NOTEBOOK_CELL);
}

/* A package may also come from a source tree or from PYTHONPATH. So the user's files are only the
 * script that was started, and those in or below its directory. */
static bool is_beside_script(const char *file, const char *script)
{
    return script && *file != '<' &&
           (equal(file, script) ||
            ((is_inside(file, directory_of(script)) || (!strchr(script, '/') && *file != '/')) &&
             (!has_match(file, vendored_file_pattern) ||
              has_match(script, vendored_file_pattern))));
}

/* The script's file; NULL if the program is an installed one, or came with -c and so may have
 * imported anything. multiprocessing starts its workers with -c too. */
static const char *script_of(frame_list frames)
{
    const struct frame *first =
        FIND(frame, frames, frame->kind != FRAME_RUNTIME && !is_inline_code(frame->file));
    if (!first || first->kind == FRAME_PACKAGE)
        return NULL;
    bool is_command = is_inline_code(frames.items[0]->file) &&
                      !ANY(frame, frames, contains(frame->file, "/multiprocessing/"));
    return is_command ? NULL : first->file;
}

/* Cython gives the path that the source had when it was built, and "init" for module level. */
static void classify_cython_frame(struct frame *frame)
{
    frame->kind = FRAME_PACKAGE;
    frame->package = first_capture(frame->file, cython_file_pattern, "package");
    frame->function = equal(frame->function, "init") ? MODULE_LEVEL : frame->function;
}

void classify_python_frames(frame_list frames)
{
    EACH (frame, frames) {
        frame->kind = FRAME_UNKNOWN;
        frame->package = first_capture(frame->file, python_package_pattern, "package");
        if (has_match(frame->file, standard_library_pattern))
            frame->kind = FRAME_RUNTIME;
        else if (has_match(frame->file, installed_file_pattern))
            frame->kind = FRAME_PACKAGE;
        else if (has_match(frame->file, cython_file_pattern))
            classify_cython_frame(frame);
    }
    const char *script = script_of(frames);
    bool is_all_inline = true; /* so far; a package's exec() is also "<string>" */
    EACH (frame, frames) {
        is_all_inline &= is_inline_code(frame->file);
        if (frame->kind == FRAME_UNKNOWN &&
            (is_all_inline || is_cell(frame) || is_beside_script(frame->file, script)))
            frame->kind = FRAME_PROGRAM;
    }
}

/* An error while a package is imported points at the environment, wherever the package is. */
static bool is_importing_package(const struct frame *frame)
{
    return equal(frame->function, MODULE_LEVEL) &&
           (frame->package || equal(base_name(frame->file), "__init__.py"));
}

/* Native code has no frame, so its errors seem to be raised by the statement that called it. */
static bool is_from_native_code(const struct exception *exception, const char *text)
{
    return exception->statement && !has_match(exception->statement, "\\b(raise|assert)\\b") &&
           !has_match(exception->type, python_type_pattern) &&
           !has_match(text, shape_error_pattern);
}

static bool is_about_environment(const struct exception *exception, const char *text)
{
    if (has_match(text, gpu_subject_pattern) || exception->lookup)
        return true;
    if (has_match(exception->type, lookup_type_pattern))
        return false;
    /* An assert with no message and no source may have tested anything. */
    bool says_nothing = !exception->statement && equal(text, "AssertionError");
    return says_nothing || has_match(text, environment_subject_pattern) ||
           has_match(exception->statement, gpu_subject_pattern) ||
           has_match(exception->statement, "(?i)device|\\bimport\\b");
}

bool is_raised_by_program(const struct exception *exception, const char *text)
{
    const struct frame *innermost = LAST(exception->frames);
    /* Rust and Go raise from inside their runtimes. Other languages quote no statement, so only the
     * errors that the language itself raises count. */
    if (!exception->is_python) {
        innermost = raising_frame(&(struct failure){.frames = exception->frames});
        return innermost && innermost->kind == FRAME_PROGRAM &&
               has_match(text, language_error_pattern) && !has_match(text, gpu_subject_pattern);
    }
    return innermost && innermost->kind == FRAME_PROGRAM &&
           !ANY(frame, exception->frames, is_importing_package(frame)) &&
           !is_from_native_code(exception, text) && !is_about_environment(exception, text);
}
