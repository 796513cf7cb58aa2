#include "log/paste/statements.h"

#include "base/pattern.h"

statement_list statements_in(const char *text)
{
    statement_list statements = {0};
    for (const struct fact_row *row = fact_rows; row < fact_rows + fact_row_count; row++)
        for (struct search search = search_for(row->pattern, text); find_next(&search);)
            PUSH(statements, NEW(struct statement, row, captures_of(&search)));
    return statements;
}

static const struct statement *first_with(statement_list statements, const char *fact)
{
    return FIND(each, statements, map_get(&each->captures, fact));
}

bool is_stated(statement_list statements, const char *fact)
{
    return first_with(statements, fact) != NULL;
}

string_list values_of(statement_list statements, const char *fact, struct paste *paste)
{
    const struct statement *first = first_with(statements, fact);
    string_list values = {0};
    struct map seen = {0};
    EACH (each, first ? statements : (statement_list){0}) {
        const char *value = each->row == first->row ? map_get(&each->captures, fact) : NULL;
        if (value && map_add(&seen, value))
            PUSH(values, value);
    }
    add_unique(&paste->sources, first ? first->row->source : NULL);
    return values;
}

const char *value_of(statement_list statements, const char *fact, const char *title,
                     struct paste *paste)
{
    string_list values = values_of(statements, fact, paste);
    if (values.count > 1 || (values.count && !first_with(statements, fact)->row->source))
        add_unique(&paste->unconfirmed, title);
    return LAST(values);
}
