#include "bundle/scrub.h"

#include <ctype.h>

#define TOKEN_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"
#define SPACES " \t\r\n"
#define VALUE_ENDS SPACES "\"',;&"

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
    const char *mark = "PRIVATE KEY-----", *found = memmem(at, heading, mark, strlen(mark));
    if (!found)
        return (struct span){0};
    const char *body = found + strlen(mark), *end = strstr(body, "-----END ");
    return (struct span){(size_t)(body - at), end ? (size_t)(end - body) : strlen(body)};
}

/* "--api-key VALUE", "HF_TOKEN=VALUE", "password: VALUE", "Authorization: Bearer VALUE". */
static struct span secret_setting_at(const char *at, bool is_in_path)
{
    char name[64] = "";
    size_t length = strspn(at, TOKEN_LETTERS);
    for (size_t i = 0; length < sizeof name && i < length; i++)
        name[i] = (char)tolower((unsigned char)at[i]);
    bool is_secret = equal(name, "sig") && at[length] == '='; /* of a signed URL */
    EACH_ROW (word, secret_words)
        is_secret |= contains(name, *word);
    /* In a path list, "/opt/tokenizers:/usr/lib" is two directories and no setting. */
    if (is_in_path)
        return is_secret && at[length] == '='
                   ? (struct span){length + 1, strcspn(at + length + 1, VALUE_ENDS ":/")}
                   : (struct span){0};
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

static void append_stand_in(struct builder *result, const char *dropped, size_t length)
{
    append(result, SCRUBBED);
    for (size_t i = 0; i < length; i++)
        if (dropped[i] == ':' || dropped[i] == ';')
            append(result, format("%c" SCRUBBED, dropped[i]));
}

const char *scrub_credentials(const char *text, bool is_log)
{
    struct builder result = {0};
    for (const char *at = text; *at;) {
        char before = *(at == text ? " " : at - 1);
        struct span span = url_credentials_at(at);
        if (!span.dropped && !isalnum((unsigned char)before))
            span = token_at(at);
        if (!span.dropped && is_log)
            span = private_key_at(at);
        if (!span.dropped && !strchr(TOKEN_LETTERS, before))
            span = secret_setting_at(at, !is_log || before == '/');
        append_bytes(&result, at, span.dropped ? span.kept : 1);
        if (span.dropped)
            append_stand_in(&result, at + span.kept, is_log ? 0 : span.dropped);
        at += span.dropped ? span.kept + span.dropped : 1;
    }
    return built(&result);
}
