/* Finds people's names in a text: in home directories, e-mail addresses and the output of tools. */
#include "bundle/anonymize.h"

#include "base/pattern.h"

// clang-format off
#define SEPARATOR "(?:[\\\\/]{1,8}+|%2[Ff]|%5[Cc])"
#define NAME_PART "[^\\\\/\\s\"<>|:;*?,=\\[\\]()%]"
/* On Windows the directory is often a full name. It may have spaces if a separator follows it. */
#define FOREIGN_HOME "(?:" SEPARATOR "Users|(?:/mnt|/cygdrive)?/[a-z]/users|\\b[A-Za-z]:" SEPARATOR "(?:users|USERS|Documents and Settings))" SEPARATOR \
                     "(?<name>" NAME_PART "{1,64}+(?:(?:\\\\? |%20)" NAME_PART "{1,64}+){1,4}(?=[\\\\/\":;]|%2[Ff]|%5[Cc]|$)|" NAME_PART "{0,63}[\\w\\x80-\\xFF])"
/* Clusters number their home directories, or sort them into groups. */
#define LINUX_HOME SEPARATOR "home\\d{0,2}+" SEPARATOR "(?:(?:users|staff|students|people)" SEPARATOR "|(?<initial>[a-z])/(?=\\k<initial>))?(?<name>[\\w\\x80-\\xFF][\\w.\\x80-\\xFF-]{0,62}[\\w\\x80-\\xFF])"
/* Not a symbol's version, as in cuInit@libcuda.so.1, a package's, as in torch@2.6, or a product of matrices. */
#define LOCAL_PART "[\\w.+\\x80-\\xFF-]"
#define EMAIL "(?<!" LOCAL_PART "|%)(?!git@|REDACTED@)(?<name>" LOCAL_PART "{2,64}+)(?:@|%40)(?!lib[\\w+-]*\\.so\\b|self\\.|\\d+[x.])" \
              "(?:[A-Za-z0-9-]{1,63}+\\.){1,8}(?!(?:so|service|slice|scope|py|weight)\\b)[A-Za-z]{2,24}+(?![\\w(-])"
#define ACCOUNT "(?i)(?:\\b(?:logged|signed) in (?:to \\S{1,80} )?(?:as|account):? (?:user:? )?|\\bauthenticated as:? |\\bmachine \\S{1,255} login |\\buser_?name[\"']?\\s?[:=] ?)[\"']?(?<name>[\\w.@+-]{0,63}\\w)"
/* A name before an address in angle brackets, once the address is replaced. */
#define AUTHOR "(?:\\b(?:Author|Commit(?:ter)?|From|To|Cc|Maintainer|[A-Z][a-z]+(?:-[a-z]+)*-[Bb]y|Author-email): )\\K[^<\\n]{1,80}(?= <EMAIL>)"
// clang-format on

struct personal_names personal_names_in(const char *text)
{
    struct personal_names names = {.in_foreign_homes = all_captures(text, FOREIGN_HOME, "name"),
                                   .in_linux_homes = all_captures(text, LINUX_HOME, "name"),
                                   .accounts = all_captures(text, EMAIL, "name")};
    PUSH_ALL(names.accounts, all_captures(text, ACCOUNT, "name"));
    return names;
}

const char *scrub_people(const char *text)
{
    if (!strchr(text, '@') && !contains(text, "%40"))
        return text;
    return replace_matches(replace_matches(text, EMAIL, "EMAIL"), AUTHOR, "NAME");
}
