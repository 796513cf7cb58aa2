#include "knowledge/cuda_tags.h"

#include <ctype.h>

#define DIGITS "0123456789"

struct tag {
    const char *start, *digits, *end;
};

/* The first word that is "cu" or "cuda" and then a number: "cu124", "cuda12x" or "cuda-12.4". */
static struct tag find_tag(const char *name)
{
    for (const char *at = name; at && (at = strstr(at, "cu")); at++) {
        const char *digits = at + strlen(starts_with(at, "cuda") ? "cuda" : "cu");
        if (*digits == '-' || *digits == '_')
            digits++;
        const char *end = digits + strspn(digits, DIGITS);
        if (end == digits || (at > name && isalnum((unsigned char)at[-1])))
            continue;
        if (*end == 'x' || (*end == '.' && isdigit((unsigned char)end[1])))
            end += 1 + strspn(end + 1, DIGITS);
        if (end - digits > 1 && !isalnum((unsigned char)*end)) /* Debian's "cuda1" is a soname */
            return (struct tag){at, digits, end};
    }
    return (struct tag){0};
}

const char *cuda_in_name(const char *name)
{
    struct tag tag = find_tag(name);
    if (!tag.start)
        return NULL;
    const char *number = until(copy_text(tag.digits, (size_t)(tag.end - tag.digits)), "x");
    int major_length = *number <= '2' ? 2 : 1; /* "124" is 12.4, and "92" is 9.2 */
    if (strspn(number, DIGITS) <= (size_t)major_length)
        return number;
    return format("%.*s.%d", major_length, number, leading_number(number + major_length));
}

int cuda_major_in_name(const char *name)
{
    return leading_number(cuda_in_name(name));
}

const char *without_cuda_tag(const char *name)
{
    for (struct tag tag; (tag = find_tag(name)).start;) {
        int kept = tag.start > name ? (int)(tag.start - name) - 1 : 0; /* the separator goes too */
        name = format("%.*s%s", kept, name, tag.end);
    }
    return name;
}
