#include "bundle/credentials.h"

#include "base/pattern.h"

#include <ctype.h>

#define TOKEN_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"
#define SPACES " \t\r\n"
#define URL_ENDS SPACES "\"'<>\\"
#define URL_SEPARATORS "/?&=#"
/* A long word of letters and digits, one of mixed case, or a UUID. */
#define RANDOM_WORD                                                                                \
    "(?<![[:alnum:]])((?=[[:alnum:]]{12})(?![a-z]+\\d{1,4}(?![[:alnum:]]))"                        \
    "(\\d++[[:alpha:]]|[[:alpha:]]++\\d)|(?=[[:alpha:]]{16})([a-z]*+[A-Z]){6})"                    \
    "|[[:xdigit:]]{8}(-[[:xdigit:]]{4}){3}"

/* The prefix stays, so that a reader can tell what stood there. */
static const struct {
    const char *prefix;
    size_t shortest_rest;
} token_kinds[] = {{"GPU-", 8},       {"MIG-", 8},       {"hf_", 16},         {"ghp_", 16},
                   {"gho_", 16},      {"ghs_", 16},      {"ghu_", 16},        {"ghr_", 16},
                   {"glpat-", 16},    {"sk-", 16},       {"github_pat_", 16}, {"sk_live_", 16},
                   {"AKIA", 12},      {"ASIA", 16},      {"AIza", 30},        {"ya29.", 16},
                   {"xoxb-", 10},     {"xoxp-", 10},     {"xapp-", 10},       {"nvapi-", 16},
                   {"pypi-", 40},     {"dckr_pat_", 16}, {"gsk_", 30},        {"npm_", 30},
                   {"wandb_v1_", 16}, {"eyJ", 16}};

static struct span token_at(const char *at)
{
    EACH_ROW (kind, token_kinds) {
        if (*at != *kind->prefix || !starts_with(at, kind->prefix))
            continue;
        size_t kept = strlen(kind->prefix),
               rest = strspn(at + kept,
                             equal(kind->prefix, "eyJ") ? TOKEN_LETTERS "." : TOKEN_LETTERS);
        if (rest >= kind->shortest_rest)
            return (struct span){kept, rest};
    }
    return (struct span){0};
}

size_t url_credentials_length(const char *authority)
{
    size_t length = strcspn(authority, "/" SPACES), user = strcspn(authority, ":@/" SPACES);
    const char *sign = memrchr(authority, '@', length), *password = authority + user + 1;
    /* Generated passwords hold slashes, which few people escape. Digits alone are a port. */
    if (!sign && authority[user] == ':' && password[strspn(password, "0123456789")] != '/')
        sign = memchr(password, '@', strcspn(password, ":" SPACES));
    return sign ? (size_t)(sign - authority) : 0;
}

static struct span url_credentials_at(const char *at)
{
    return (struct span){3, starts_with(at, "://") ? url_credentials_length(at + 3) : 0};
}

static struct span private_key_at(const char *at)
{
    size_t heading = starts_with(at, "-----BEGIN ") ? strnlen(at, 48) : 0;
    const char *mark = "PRIVATE KEY", *found = memmem(at, heading, mark, strlen(mark));
    if (!found)
        return (struct span){0};
    const char *body = found + strlen(mark) + strspn(found + strlen(mark), "-"),
               *end = strstr(body, "-----END ");
    return (struct span){(size_t)(body - at), end ? (size_t)(end - body) : strlen(body)};
}

static struct span setting_in_path_at(const char *at)
{
    size_t length = strspn(at, TOKEN_LETTERS);
    return at[length] == '=' && is_secret_name(copy_text(at, length))
               ? (struct span){length + 1, strcspn(at + length + 1, SPACES ":;/")}
               : (struct span){0};
}

/* Webhooks, bots and private channels have their token in the URL's path. A part is dropped if it
 * looks random, or if the `previous` part is a name such as "token". */
static struct span url_part_at(const char *at, const char *previous, bool is_log)
{
    size_t length = strcspn(at, is_log ? URL_ENDS URL_SEPARATORS : URL_ENDS URL_SEPARATORS ":;");
    const char *name = until(previous, URL_ENDS URL_SEPARATORS);
    bool is_named =
        at[-1] == '/' && previous[-2] != '/' && (equal(name, "t") || is_secret_name(name));
    return (struct span){0, is_named || has_match(copy_text(at, length), RANDOM_WORD) ? length : 0};
}

/* Keeps the separators in the dropped text, so that a path list keeps its number of entries. */
static void append_replacement(struct builder *result, const char *dropped, size_t length)
{
    append(result, SCRUBBED);
    for (size_t i = 0; i < length; i++)
        if (dropped[i] == ':' || dropped[i] == ';')
            append(result, format("%c" SCRUBBED, dropped[i]));
}

/* At each position, asks each of the _at functions whether a secret begins there. */
const char *scrub_credentials(const char *text, bool is_log)
{
    struct builder result = {0};
    const char *url_part = NULL; /* inside a URL, the start of its latest part */
    for (const char *at = text; *at;) {
        char before = *(at == text ? " " : at - 1);
        struct span span = url_credentials_at(at);
        if (starts_with(at, "://")) {
            url_part = at + 3;
        } else if (url_part && at > url_part &&
                   (strchr(URL_ENDS, before) || (!is_log && before == ':' && *at == '/'))) {
            url_part = NULL;
        } else if (url_part && at > url_part && strchr(URL_SEPARATORS, before)) {
            span = url_part_at(at, url_part, is_log);
            url_part = at;
        }
        if (!span.dropped && !isalnum((unsigned char)before))
            span = token_at(at);
        if (!span.dropped && is_log)
            span = private_key_at(at);
        if (!span.dropped && !is_log && !strchr(TOKEN_LETTERS, before))
            span = setting_in_path_at(at);
        append_bytes(&result, at, span.dropped ? span.kept : 1);
        if (span.dropped)
            append_replacement(&result, at + span.kept, is_log ? 0 : span.dropped);
        at += span.dropped ? span.kept + span.dropped : 1;
    }
    return is_log ? scrub_settings(built(&result)) : built(&result);
}
