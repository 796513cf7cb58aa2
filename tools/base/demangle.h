/* Demangles and compares C++ symbol names. */
#pragma once

#include "base/text.h"

/* Returns any symbol that is not a mangled C++ name as it is. */
const char *demangle(const char *symbol);
/* Demangles without the parameters: "c10::Error::Error". */
const char *demangled_name(const char *symbol);
/* True if the two differ only in which std::string and std::list they use. */
bool differ_only_in_abi(const char *left, const char *right);
/* The export that a missing symbol was most likely renamed to, or NULL. */
const char *nearest_symbol(const char *symbol, string_list exports);
