/* Checks that the symbols and symbol versions which a load needs would be found. */
#pragma once

#include "system/loader/process_model.h"

/* Adds a problem for each version and symbol that the load's new objects would not find. */
void check_bindings(const struct model *model, struct load *load);
