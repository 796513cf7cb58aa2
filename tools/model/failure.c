#include "model/failure.h"

#include "base/pattern.h"
#include "knowledge/python_modules.h"

const struct frame *raising_frame(const struct failure *failure)
{
    const struct frame *innermost = NULL;
    EACH (frame, failure->frames)
        innermost = frame->kind == FRAME_RUNTIME ? innermost : frame;
    return innermost;
}

const char *message_of(const struct failure *failure)
{
    return format("%s%s", failure->text, if_known("\n", failure->root_cause, ""));
}

/* Outside an import, "TensorRT engine not found" is about an engine. */
const struct known_module *module_said_absent(const struct failure *failure)
{
    const char *message = message_of(failure);
    if (!has_match(message, not_installed_pattern))
        return NULL;
    const char *names = join(all_captures(message, absent_name_pattern, "name"), " ");
    bool is_import = matches_any(failure->type, "ImportError ModuleNotFoundError");
    return first_gpu_module_in(is_import ? message : names) ?: first_known_module_in(names);
}

const char *absent_library_of(const struct failure *failure)
{
    const char *message = message_of(failure);
    return has_match(message, no_file_pattern)
               ? first_capture(message, library_path_pattern, "path")
               : NULL;
}

string_list requirements_stated_in(const char *text)
{
    string_list stated = all_captures(text, stated_requirement_pattern, "requirement");
    for (struct search search = search_for(lowest_version_pattern, or_else(text, ""));
         find_next(&search);) {
        const char *name = captured(&search, "name");
        const struct known_module *known = first_gpu_module_in(name);
        PUSH(stated, format("%s>=%s", known ? known->module : name, captured(&search, "version")));
    }
    return stated;
}

bool is_compiled(const struct frame *frame)
{
    return frame->package && matches_any(frame->file, "[!/]*.pyx [!/]*.px[di]");
}

bool is_from_notebook(const struct failure *failure)
{
    return ANY(frame, failure->frames, equal(frame->file, NOTEBOOK_CELL));
}
