/* Replaces the secrets in a log that follow a name such as "password=" or "Authorization:".
 * A pattern matches only the text before a secret, and each of its repetitions has a bound. So the
 * time is linear, and no text can reach the match limit, which would end the search early. */
#include "bundle/credentials.h"

#include "base/pattern.h"

#include <ctype.h>

// clang-format off
#define SECRET_WORD                                                                                \
    "(?:token(?!iz|s?_id|s\\W{1,4}\\d{1,7}\\b)|secret|passw|passphrase|passcode|pwd|credential"    \
    "|auth(?!or(?!i[sz]))|signature|cookie|(?:api|access|private)key|(?<!by|com)pass(?![a-z])"     \
    "|(?:(?<![a-z])(?:key|pw|sig|jwt|pat|otp|creds|session_?id)|(?-i:Key))(?![a-z]))"
#define NAMED(word) "(?=[\\w-]{0,80}?" word ")[\\w-]{1,128}+"
/* In a path list, "/opt/auth:/usr/lib" is two directories and no setting. */
#define START "(?i)(?<![\\w/?&-])"
#define NAME START NAMED(SECRET_WORD)
#define FLAG START "(?=-)" NAMED(SECRET_WORD)
#define GAP "(?:[ \\t]|\\\\t){0,200}+"
#define BREAK "\\s{0,200}+"
#define QUOTE "(?:\\\\{0,15}+[\"'`]|%22|&quot;)"
#define CLOSED QUOTE "?+\\]?+"
#define SIGN GAP "(?:=>|:=|==?|:|%3[AD])" GAP
#define NEXT_ITEM QUOTE "," BREAK "(?=[bu]?" QUOTE ")"
#define SCHEME "(?:(?:bearer|basic|token|bot|apikey) {1,9}+)?+"
/* Letters with digits, which prose and the names of things seldom are. */
#define RANDOM "(?=[\\w+/=.-]{0,80}?(?:[a-z]\\d|\\d[a-z]))(?=[\\w+/=.-]{8})(?![/.]|lib\\w)"

static const struct {
    const char *pattern;
    const char *ends; /* the characters that end a value that has no quotes or brackets */
} secret_prefixes[] = {
    {NAME CLOSED "(?:" GAP ":" GAP "[|>][+-]?+\\n" BREAK "|:\\n {2,80}+(?!\\S{1,80}:\\s))", "\n"}, /* YAML */
    /* These may hold spaces: any scheme, several cookies, a phrase. */
    {START NAMED("(?:authori[sz]ation|cookie)") CLOSED "(?:" SIGN "|\\t" GAP ")", "\n"},
    {START NAMED("pass(?:word|phrase)") "(?: for [^:\\n]{1,80}+)?" GAP ":" GAP, "\n"},
    {"(?i)[?&/]" NAMED(SECRET_WORD) "=", "& \t\n"},
    {NAME CLOSED SIGN SCHEME, " \t\n"},
    {NAME "(?:\\t|\\\\t| {2}| \\|)" GAP SCHEME, " \t\n"}, /* a table */
    {NAME " (?:is |was )?+(?=" QUOTE "?+" RANDOM ")", " \t\n"},
    {NAME "(?=\\([bu]?" QUOTE ")", " \t\n"},
    {NAME ">(?=[^<\\n]{1,400}+</)", "<\n"},
    {NAME QUOTE "?+,?+" BREAK QUOTE "?+value" QUOTE "?+" SIGN, " \t\n"}, /* a pod's variables */
    {NAME NEXT_ITEM "(?![bu]?" QUOTE "(?:--|value\\b))", " \t\n"},
    {FLAG "(?:\\n" GAP "- |(?: \\\\\\n|[ \\t])" GAP ")(?!--)", " \t\n"},
    {"(?i)\\b(?:bearer|basic(?= " RANDOM ")) {1,9}+", " \t\n"},
    {"\\b(?:curl|wget)\\b[^\\n]{0,300}? (?:-u|--user)[ =]?+", " \t\n"},
    {"\\b(?:curl)\\b[^\\n]{0,300}? -b ", " \t\n"},
    {"\\b(?:login|sshpass|mysql\\w{0,9})\\b[^\\n]{0,300}? -p ?+", " \t\n"},
    {"(?m)(?:\\b(?:machine|login) \\S{1,255}+\\s{1,9}+|^[ \\t]{0,9}+(?=password \\S{1,255}+$))password ", " \t\n"}, /* .netrc */
    {"(?i)\\blogin (?=" RANDOM ")", " \t\n"},
};
// clang-format on

#define LONGEST_OPENER 48
#define LONGEST_LIST 512 /* over several lines */

bool is_secret_name(const char *name)
{
    return has_match(name, "(?i)" SECRET_WORD);
}

/* The length of the quote mark at `at`, with the backslashes that escape it; 0 if there is none. */
static size_t quote_length(const char *at)
{
    size_t backslashes = 0;
    while (backslashes < LONGEST_OPENER && at[backslashes] == '\\')
        backslashes++;
    return at[backslashes] && strchr("\"'`", at[backslashes]) ? backslashes + 1 : 0;
}

/* The length from after an opening quote, `opener` bytes long, to the closing one or a newline. */
static size_t quoted_length(const char *text, size_t opener)
{
    size_t length = 0;
    for (size_t backslashes = 0; text[length] && text[length] != '\n'; length++) {
        if (text[length] == text[-1] && backslashes % (2 * opener) == opener - 1)
            return length + 1 - opener;
        backslashes = text[length] == '\\' ? backslashes + 1 : 0;
    }
    return length;
}

/* The length from after an opening bracket to the closing one, or else to the end of the line. */
static size_t bracketed_length(const char *text)
{
    size_t depth = 1;
    for (size_t at = 0; text[at] && (text[at] != '\n' || at < LONGEST_LIST); at++) {
        size_t opener = quote_length(text + at);
        if (opener) {
            at += opener + quoted_length(text + at + opener, opener);
            at += quote_length(text + at);
            at--;
        } else if (strchr("([{", text[at])) {
            depth++;
        } else if (strchr(")]}", text[at]) && !--depth) {
            return at;
        }
    }
    return strcspn(text, "\n");
}

/* The secret that begins at `at`. Its quotes or brackets stay, and so does a name before them, as
 * in SecretStr(...). */
static struct span value_at(const char *at, const char *ends)
{
    size_t name = 0;
    while (name < LONGEST_OPENER && (isalpha((unsigned char)at[name]) || at[name] == '.'))
        name++;
    size_t opener = name <= 1 ? quote_length(at + name) : 0;
    struct span span = {0};
    if (opener)
        span = (struct span){name + opener, quoted_length(at + name + opener, opener)};
    else if (name ? at[name] == '(' : *at && strchr("([{", *at))
        span = (struct span){name + 1, bracketed_length(at + name + 1)};
    /* A password may itself begin with a quote or bracket, so check that the value ends here. */
    const char *rest = at + span.kept + span.dropped;
    if (span.kept && *rest && *rest != '\n' && strchr(" \t\n,;:.)]}>\"'\\", rest[opener ?: 1]))
        return span;
    size_t length = span.kept + span.dropped + strcspn(rest, ends);
    while (length && strchr(",;)]}\"'\\", at[length - 1]))
        length--;
    return (struct span){0, length};
}

const char *scrub_settings(const char *log)
{
    EACH_ROW (row, secret_prefixes) {
        struct builder result = {0};
        size_t copied = 0;
        for (struct search search = search_for(row->pattern, log); find_next(&search);) {
            struct span value = value_at(log + search.end, row->ends);
            if (!value.dropped)
                continue;
            append_bytes(&result, log + copied, search.end + value.kept - copied);
            append(&result, SCRUBBED);
            copied = search.end += value.kept + value.dropped;
        }
        if (copied) {
            append(&result, log + copied);
            log = built(&result);
        }
    }
    return log;
}
