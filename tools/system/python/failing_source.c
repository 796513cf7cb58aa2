/* Reads the source of the packages in a traceback, for what the error's own words leave out. */
#include "system/python/failure_audit.h"

#include "base/pattern.h"

#define LONGEST_STATEMENT 30 /* lines */
#define MOST_FILES_READ 6
#define EVERYONES_VARIABLES                                                                        \
    "HOME PATH PWD OLDPWD USER LOGNAME SHELL TMPDIR VIRTUAL_ENV CONDA_PREFIX _"

/* The lines from that one on, until its brackets are closed. */
static const char *statement_at(const char *source, long number)
{
    const char *start = source, *end;
    for (; start && number > 1; number--)
        start = after(start, "\n");
    int depth = 0, lines = 0;
    for (end = start; end && *end && (*end != '\n' || (depth > 0 && ++lines < LONGEST_STATEMENT));
         end++)
        depth += (*end == '(') - (*end == ')');
    return start ? copy_text(start, (size_t)(end - start)) : NULL;
}

/* The module that the source imports under this name, or imports the name from; or NULL. */
static const char *module_imported_as(const char *source, const char *name)
{
    for (struct search search = search_for(import_statement_pattern, source); find_next(&search);) {
        const char *from = captured(&search, "from"), *list = captured(&search, "list");
        EACH (item, split(list, ",")) {
            string_list words = all_captures(item, "(?<word>[\\w.]++)", "word");
            if (equal(words.count > 1 ? LAST(words) : until(FIRST(words), "."), name))
                return or_else(from, FIRST(words));
        }
    }
    return NULL;
}

/* For an attribute that an object lacks, or a keyword that a function does not take. If the
 * package's own statement spells that out, the object or function is looked up in its imports. */
static struct failed_lookup *find_failed_use(const char *source, const struct frame *frame,
                                             const char *message)
{
    const char *statement = statement_at(source, frame->line),
               *attribute = first_capture(message, unknown_attribute_pattern, "name"),
               *keyword = first_capture(message, unknown_keyword_pattern, "name"),
               *callee = first_capture(message, unknown_keyword_pattern, "callee");
    if (keyword && !contains(statement, format("%s=", keyword)))
        return NULL;
    const char *last = keyword ? callee : attribute;
    const char *expression =
        last ? FIND(each, all_captures(statement, "(?<![\\w.])(?<name>\\w[\\w.]*+)", "name"),
                    ends_with(format(".%s", each), format(".%s", last)))
             : NULL;
    const char *module = expression ? module_imported_as(source, until(expression, ".")) : NULL;
    if (!module)
        return NULL;
    return NEW(struct failed_lookup, module,
               keyword ? format("%s(%s=...)", expression, keyword) : expression,
               .is_literal = true);
}

/* The error quotes the variable's value, and it or the package's source has the variable's name. */
static const char *find_refused_variable(const struct process_group *group, const char *message,
                                         string_list sources)
{
    const struct variable *found = FIND(
        each, with_changes(group->outer_variables, latest_variables(group)),
        each->value && strlen(each->value) > 2 && !matches_any(each->name, EVERYONES_VARIABLES) &&
            contains(message, format("'%s'", each->value)) &&
            (contains(message, each->name) ||
             ANY(source, sources,
                 contains(source, format("'%s'", each->name)) ||
                     contains(source, format("\"%s\"", each->name)))));
    return found ? found->name : NULL;
}

void read_failing_source(struct root *root, const struct process_group *group,
                         const struct failure *failure)
{
    const struct frame *raising = raising_frame(failure);
    const char *message = or_else(failure->root_cause, failure->text);
    string_list sources = {0};
    if (!raising || raising->kind != FRAME_PACKAGE)
        return;
    for (size_t i = failure->frames.count; i-- > 0 && sources.count < MOST_FILES_READ;) {
        const struct frame *frame = failure->frames.items[i];
        const char *source =
            frame->kind == FRAME_PACKAGE ? read_text(root, path_of_frame(group, frame)) : NULL;
        if (source && frame == raising)
            group->python->failed_use = find_failed_use(source, frame, message);
        add_unique(&sources, source);
    }
    /* Asking for a GPU is no mistake, even where there is none. */
    if (!has_match(message, gpu_subject_pattern))
        group->python->refused_variable = find_refused_variable(group, message, sources);
}
