#ifndef BASE_DEMANGLE_H
#define BASE_DEMANGLE_H

#include "base/text.h"

/* The symbol itself unless it is a C++ name. */
const char *demangle(const char *symbol);
/* Without the parameters: "c10::Error::Error". */
const char *demangled_name(const char *symbol);
/* True if the two differ only in which std::string and std::list they use. */
bool differ_only_in_abi(const char *left, const char *right);
/* The export that a missing symbol most likely became, or NULL. */
const char *nearest_symbol(const char *symbol, string_list exports);

#endif
