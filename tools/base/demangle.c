#include "base/demangle.h"

#include <ctype.h>
#include <libiberty/demangle.h>
#include <setjmp.h>

/* Back-references let a short name expand without bound. */
#define LONGEST_DEMANGLED 16384
#define LONGEST_MANGLED 1000

struct output {
    struct builder text;
    jmp_buf too_long;
};

static void append_piece(const char *piece, size_t length, void *opaque)
{
    struct output *output = opaque;
    if (output->text.length + length > LONGEST_DEMANGLED)
        longjmp(output->too_long, 1); /* the callback interface holds no heap memory */
    append_bytes(&output->text, piece, length);
}

static const char *demangle_with(const char *volatile symbol, int options)
{
    static struct output output;
    output.text = (struct builder){0};
    if (!starts_with(symbol, "_Z") || strlen(symbol) > LONGEST_MANGLED)
        return symbol;
    if (setjmp(output.too_long) != 0)
        return symbol;
    return cplus_demangle_v3_callback(symbol, options, append_piece, &output) ? built(&output.text)
                                                                              : symbol;
}

static const char *without_abi(const char *text)
{
    static const char *const rewrites[][2] = {
        {"[abi:cxx11]", ""},
        {"__cxx11::", ""},
        {" >", ">"},
        {"std::basic_string<char, std::char_traits<char>, std::allocator<char>>", "std::string"}};
    EACH_ROW (rewrite, rewrites)
        text = replace_all(text, (*rewrite)[0], (*rewrite)[1]);
    return text;
}

const char *demangle(const char *symbol)
{
    const char *full = demangle_with(symbol, DMGL_PARAMS | DMGL_ANSI);
    const char *string = "basic_string<char, std::char_traits<char>, std::allocator<char> >";
    return full ? replace_all(full, string, "string") : NULL;
}

const char *demangled_name(const char *symbol)
{
    return symbol ? without_abi(demangle_with(symbol, 0)) : NULL;
}

bool differ_only_in_abi(const char *left, const char *right)
{
    return left && right && contains(left, "cxx11") != contains(right, "cxx11") &&
           equal(without_abi(demangle_with(left, DMGL_PARAMS | DMGL_ANSI)),
                 without_abi(demangle_with(right, DMGL_PARAMS | DMGL_ANSI)));
}

/* The function's own name, "Error" in c10::Error::Error; it stands unchanged in a mangled name. */
static const char *last_identifier(const char *name)
{
    size_t end = strcspn(name, "<("), start = end;
    while (start && (isalnum((unsigned char)name[start - 1]) || name[start - 1] == '_'))
        start--;
    return copy_text(name + start, end - start);
}

/* Only exports that contain the identifier, or the first two thirds of a C name, are compared. The
 * nearest demangled name wins, and the mangled names, which hold the parameters, break a tie. */
const char *nearest_symbol(const char *symbol, string_list exports)
{
    enum { MOST_COMPARED = 2000 };
    bool is_cxx = starts_with(symbol, "_Z");
    const char *name = demangled_name(symbol), *best = NULL;
    const char *required_part =
        is_cxx ? last_identifier(name) : copy_text(symbol, strlen(symbol) * 2 / 3);
    size_t best_distance = (size_t)-1, compared = 0;
    EACH (candidate, exports) {
        if (!*required_part || !contains(candidate, required_part) ||
            is_cxx != starts_with(candidate, "_Z"))
            continue;
        if (compared++ == MOST_COMPARED)
            break;
        if (differ_only_in_abi(symbol, candidate))
            return candidate;
        size_t name_distance = edit_distance(name, demangled_name(candidate));
        size_t distance = name_distance * 1000 + edit_distance(symbol, candidate);
        if (name_distance <= strlen(name) / 3 && distance < best_distance) {
            best = candidate;
            best_distance = distance;
        }
    }
    return best;
}
