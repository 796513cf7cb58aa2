/* Finds each place where a text states a fact. The names of the facts are in pasted_facts.h. */
#pragma once

#include "base/map.h"
#include "knowledge/pasted_facts.h"
#include "model/paste.h"

struct statement {
    const struct fact_row *row;
    struct map captures;
};
typedef LIST(const struct statement) statement_list;

/* In the order of the rows. The text must be normalized. */
statement_list statements_in(const char *text);
/* The distinct values of a fact, from the first row that gives it. Adds that row's source. */
string_list values_of(statement_list statements, const char *fact, struct paste *paste);
/* The last of those values, or NULL. If a person gave it, or there are others, the paste lists
 * `title` as unconfirmed. */
const char *value_of(statement_list statements, const char *fact, const char *title,
                     struct paste *paste);
bool is_stated(statement_list statements, const char *fact);
