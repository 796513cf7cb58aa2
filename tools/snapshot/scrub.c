#include "snapshot/scrub.h"

#include <ctype.h>

#define TOKEN_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"
#define VALUE_ENDS " \t\r\n\"',;&"

/* The prefix stays, so that a reader can tell what stood there. */
static const struct {
    const char *prefix;
    size_t shortest_rest;
} token_kinds[] = {
    {"GPU-", 8},         {"MIG-", 8},    {"hf_", 16},    {"ghp_", 16},  {"gho_", 16}, {"ghs_", 16},
    {"github_pat_", 16}, {"glpat-", 16}, {"sk-", 16},    {"AKIA", 12},  {"ASIA", 16}, {"AIza", 30},
    {"xoxb-", 10},       {"xoxp-", 10},  {"nvapi-", 16}, {"pypi-", 40}, {"eyJ", 16}};

static const char *const secret_words[] = {"token",      "secret",  "password", "passwd", "pwd",
                                           "apikey",     "api_key", "api-key",  "_key",   "-key",
                                           "credential", "auth",    "signature"};

struct span {
    size_t kept, dropped; /* from the place that was looked at */
};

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

/* "://user:password@host". A path list that was split at ":" leaves only the slashes. */
static struct span url_credentials_at(const char *at)
{
    if (!starts_with(at, "://"))
        return (struct span){0};
    const char *sign = memrchr(at + 3, '@', strcspn(at + 3, "/ \t\r\n"));
    return sign ? (struct span){3, (size_t)(sign - at - 3)} : (struct span){0};
}

/* "--api-key VALUE", "HF_TOKEN=VALUE", "password: VALUE", "Authorization: Bearer VALUE". */
static struct span secret_setting_at(const char *at)
{
    char name[64] = "";
    size_t length = strspn(at, TOKEN_LETTERS);
    bool is_secret = false;
    for (size_t i = 0; length < sizeof name && i < length; i++)
        name[i] = (char)tolower((unsigned char)at[i]);
    EACH_ROW (word, secret_words)
        is_secret |= contains(name, *word);
    size_t gap = strspn(at + length, "\"' "), signs = strspn(at + length + gap, "=:");
    if (!(is_secret && (signs || (*at == '-' && gap))) && !(equal(name, "bearer") && gap))
        return (struct span){0};
    size_t kept = length + gap + signs;
    kept += strspn(at + kept, "\"' ");
    if (starts_with(at + kept, "Bearer ") || starts_with(at + kept, "Basic "))
        kept += strcspn(at + kept, " ") + 1;
    bool is_quoted = at[kept - 1] == '"' || at[kept - 1] == '\'';
    return (struct span){kept, strcspn(at + kept, is_quoted ? "\"'\n" : VALUE_ENDS)};
}

/* What is left of "scheme://user:password@host" once the loader has split it at each ":". */
static struct span split_credentials_at(const char *at)
{
    size_t length = strcspn(at, "/:@ \t\r\n");
    bool is_version_tag = isdigit((unsigned char)at[length ? length + (at[length] != '\0') : 0]);
    return at[length] == '@' && length && !is_version_tag &&
                   memchr(at + length, '.', strcspn(at + length, "/: "))
               ? (struct span){0, length}
               : (struct span){0};
}

const char *scrub_credentials(const char *text, bool is_log)
{
    struct builder result = {0};
    for (const char *at = text; *at;) {
        bool starts_word = at == text || !strchr(TOKEN_LETTERS, at[-1]);
        struct span span = url_credentials_at(at);
        if (!span.dropped && (at == text || !isalnum((unsigned char)at[-1])))
            span = token_at(at);
        if (!span.dropped && starts_word && (is_log || (at > text && strchr("?&/", at[-1]))))
            span = secret_setting_at(at);
        if (!span.dropped && (at == text || strchr("/ ", at[-1])))
            span = split_credentials_at(at);
        append_bytes(&result, at, span.dropped ? span.kept : 1);
        append(&result, span.dropped ? SCRUBBED : NULL);
        at += span.dropped ? span.kept + span.dropped : 1;
    }
    return built(&result);
}
