#include "bundle/people.h"

#include "base/pattern.h"

// clang-format off
#define SEPARATOR "(?:[\\\\/]{1,8}+|%2[Ff]|%5[Cc])"
#define NAME_PART "[^\\\\/\\s\"<>|:;*?,=\\[\\]()%]"
/* On Windows the directory is often a full name. Its spaces are believed if a separator follows. */
#define FOREIGN_HOME "(?:" SEPARATOR "Users|(?:/mnt|/cygdrive)?/[a-z]/users|\\b[A-Za-z]:" SEPARATOR "(?:users|USERS|Documents and Settings))" SEPARATOR \
                     "(?<name>" NAME_PART "{1,64}+(?:(?:\\\\? |%20)" NAME_PART "{1,64}+){1,4}(?=[\\\\/\":;]|%2[Ff]|%5[Cc]|$)|" NAME_PART "{0,63}[\\w\\x80-\\xFF])"
/* Not a symbol's version, as in cuInit@libcuda.so.1, nor a package's, as in torch@2.6. */
#define EMAIL "(?<![\\w.+%-])(?!git@|REDACTED@)(?<name>[\\w.+-]{1,64}+)(?:@|%40)(?!lib[\\w+-]*\\.so\\b)(?:[A-Za-z0-9-]{1,63}+\\.){1,8}(?!(?:so|service|slice|scope|py)\\b)[A-Za-z]{2,24}+(?![\\w-])"
#define ACCOUNT "(?i)(?:\\b(?:logged|signed) in (?:to \\S{1,80} )?(?:as|account):? (?:user:? )?|\\bauthenticated as:? |\\bmachine \\S{1,255} login |\\buser_?name[\"']?\\s?[:=] ?)[\"']?(?<name>[\\w.@+-]{0,63}\\w)"
/* A name before an address in angle brackets, once the address is replaced. */
#define AUTHOR "(?:\\b(?:Author|Commit(?:ter)?|From|To|Cc|Maintainer|[A-Z][a-z]+(?:-[a-z]+)*-[Bb]y|Author-email): )\\K[^<\\n]{1,80}(?= <EMAIL>)"
// clang-format on

string_list names_in_text(const char *text)
{
    static const char *const patterns[] = {FOREIGN_HOME, EMAIL, ACCOUNT};
    string_list names = {0};
    for (size_t i = 0; text && i < COUNT(patterns); i++) {
        for (struct search search = search_for(patterns[i], text); find_next(&search);) {
            struct map captures = captures_of(&search);
            PUSH(names, map_get(&captures, "name"));
        }
    }
    return names;
}

const char *scrub_people(const char *text)
{
    if (!strchr(text, '@') && !contains(text, "%40"))
        return text;
    return replace_matches(replace_matches(text, EMAIL, "EMAIL"), AUTHOR, "NAME");
}
