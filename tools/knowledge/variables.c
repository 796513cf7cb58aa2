#include "knowledge/variables.h"

#include <cudatrace/variables.h>

#define ROW(names, roles) {names, roles},
static const struct {
    const char *names;
    unsigned roles;
} rows[] = {TRACE_VARIABLE_TABLE(ROW, ROW, " ")};

bool has_role(const char *name, unsigned roles)
{
    return FIND_ROW(row, rows, (row->roles & roles) && matches_any(name, row->names)) != NULL;
}

const char *variables_with(unsigned roles)
{
    string_list names = {0};
    EACH_ROW (row, rows)
        if (row->roles & roles)
            PUSH(names, row->names);
    return join(names, " ");
}
