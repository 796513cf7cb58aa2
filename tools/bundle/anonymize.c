#include "bundle/anonymize.h"

#include "bundle/credentials.h"
#include "bundle/personal_names.h"
#include "bundle/redact.h"
#include "system/root.h"
#include "trace/store.h"

#include <ctype.h>
#include <cudatrace/trace.h>
#include <stdlib.h>
#include <unistd.h>

#define SECRET_VARIABLES                                                                           \
    "*TOKEN* *SECRET* *PASSW* *_PASS *_PW *_PWD *_KEY* *APIKEY* *CREDENTIAL* *AUTH* *PRIVATE*"
#define SHORTEST_SECRET 8
/* These name nobody, and are ordinary words in a path. */
#define IMPERSONAL_NAMES                                                                           \
    "root user user[0-9] admin administrator ubuntu debian nvidia cuda conda python python3 "      \
    "torch "                                                                                       \
    "lib lib64 bin usr opt tmp local home localhost docker linux nobody so cublas cudnn nccl jax " \
    "tensorflow cupy public shared default all?users support info help noreply none null "         \
    "redacted email"
#define SYSTEM_DIRECTORIES                                                                         \
    "/ /tmp /usr /usr/local /usr/lib /usr/bin /usr/sbin /lib /bin /opt /var /home"
#define SYSTEM_WORDS "site-packages dist-packages x86_64* aarch64* ld-linux* __* _Z*"
#define LONGEST_SHORT_NAME 2 /* which inside a longer word is likelier to be something else */

/* A person's name of these lengths also counts beside a digit or a capital, and inside any word. */
#define SHORTEST_IN_COMPOUND 4
#define SHORTEST_IN_WORD 7
#define FIRST_PERSONAL_UID 1000
#define PERSON "USER"

/* Names are compared without regard to case, or to what separates their parts. */
static char folded(char letter)
{
    return (char)(letter && strchr("._- ", letter) ? '.' : tolower((unsigned char)letter));
}

static const char *key_of(const char *name)
{
    char *key = format("%s", name);
    for (char *letter = key; *letter; letter++)
        *letter = folded(*letter);
    return key;
}

static bool is_letter(char letter)
{
    return isalnum((unsigned char)letter) || (unsigned char)letter >= 0x80;
}

static bool continues_name(char letter)
{
    return is_letter(letter) || (letter && strchr("._-", letter));
}

static void add_name(struct identity *identity, const char *name, const char *stand_in)
{
    size_t length = name ? strlen(name) : 0;
    /* A number with up to two dots is also a version. */
    bool is_number = length && strspn(name, "0123456789.") == length &&
                     split(name, ".").count < 4 && (length < 5 || strchr(name, '.'));
    if (length < 2 || length > LONGEST_NAME || is_number ||
        matches_any(key_of(name), IMPERSONAL_NAMES) || map_get(&identity->by_name, key_of(name)))
        return;
    map_put(&identity->by_name, key_of(name),
            PUSH(identity->names, NEW(struct alias, name, .stand_in = stand_in)));
    identity->has_name_of_length[length] = true;
    identity->longest_name = length > identity->longest_name ? length : identity->longest_name;
}

/* A directory service's accounts are "DOMAIN\name" or "name@domain". */
static void add_user(struct identity *identity, const char *name)
{
    if (!name || matches_any(key_of(name), IMPERSONAL_NAMES))
        return;
    add_name(identity, name, PERSON);
    const char *bare = until(or_else(after(name, "\\"), name), "@");
    add_name(identity, bare, PERSON);
    add_name(identity, replace_all(key_of(bare), ".", ""), PERSON);
    if (strlen(bare) > SHORTEST_IN_COMPOUND) /* "J.Smith" for "jsmith" */
        add_name(identity, format("%c.%s", *bare, bare + 1), PERSON);
    string_list words = split(replace_all(replace_all(name, "%20", " "), "\\ ", " "), " ");
    EACH (word, words)
        if (words.count > 1 && strlen(word) >= SHORTEST_IN_COMPOUND)
            add_name(identity, word, PERSON);
}

/* Each of the other users keeps a stand-in of their own, so that two copies stay two. */
static const char *stand_in_for_neighbour(struct identity *identity, const char *name)
{
    const struct alias *known = map_get(&identity->by_name, key_of(name));
    if (known && equal(known->stand_in, PERSON))
        return PERSON;
    if (!map_get(&identity->neighbours, name))
        map_put(&identity->neighbours, name, format(PERSON "%zu", identity->neighbours.count + 2));
    return map_get(&identity->neighbours, name);
}

static bool may_be_neighbour(const char *name)
{
    return is_letter(*name) && !is_library_name(name) &&
           !matches_any(name, IMPERSONAL_NAMES " USER* users staff students people");
}

void learn_people(struct identity *identity, const char *text)
{
    EACH (home, identity->homes) /* which may itself end in "/home" */
        if (contains(text, home))
            text = replace_all(text, format("%s/", home), REDACTED_HOME "/");
    /* A password in a URL looks like the start of an address. */
    struct people people = people_in(contains(text, "://") ? scrub_credentials(text, false) : text);
    EACH (name, people.accounts)
        add_user(identity, name);
    size_t first_from_homes = identity->names.count;
    EACH (name, people.in_foreign_homes)
        add_user(identity, name);
    EACH (name, people.in_linux_homes)
        if (may_be_neighbour(name))
            add_name(identity, name, stand_in_for_neighbour(identity, name));
    for (size_t i = first_from_homes; i < identity->names.count; i++)
        identity->names.items[i]->is_only_in_paths =
            strlen(identity->names.items[i]->name) <= SHORTEST_IN_COMPOUND;
}

static void add_host(struct identity *identity, const char *host)
{
    if (!host || map_get(&identity->hosts, host))
        return;
    const char *stand_in = format("HOST%zu", identity->hosts.count + 1);
    map_put(&identity->hosts, host, stand_in);
    add_name(identity, host, stand_in);
    add_name(identity, until(host, "."), stand_in);
}

static void add_home(struct identity *identity, const char *home)
{
    if (!starts_with(home, "/") || matches_any(collapse_path(home), SYSTEM_DIRECTORIES))
        return;
    add_unique(&identity->homes, collapse_path(home));
    add_unique(&identity->homes, real_path(&this_machine, home));
    add_user(identity, base_name(collapse_path(home)));
}

/* Not getpwuid: it would load name-service libraries through the user's broken path. */
static void add_account(struct identity *identity)
{
    string_list lines = split(read_text(&this_machine, "/etc/passwd"), "\n");
    EACH (line, lines) {
        string_list fields = split(line, ":");
        if (fields.count > 5 && equal(fields.items[2], format("%u", getuid()))) {
            add_user(identity, fields.items[0]);
            add_user(identity, getuid() >= FIRST_PERSONAL_UID ? until(fields.items[4], ",") : NULL);
            add_home(identity, fields.items[5]);
        }
    }
}

static int longest_first(const void *left, const void *right)
{
    return (int)strlen(right) - (int)strlen(left);
}

static int longest_name_first(const void *left, const void *right)
{
    return longest_first(((const struct alias *)left)->name, ((const struct alias *)right)->name);
}

void add_secret(struct identity *identity, const char *secret, const char *stand_in)
{
    EACH (known, identity->secrets)
        if (equal(known->name, secret))
            return;
    PUSH(identity->secrets, NEW(struct alias, secret, .stand_in = stand_in));
    SORT(identity->secrets, longest_name_first);
}

void learn_url_credentials(struct identity *identity, const char *text)
{
    while ((text = after(text, "://"))) {
        size_t length = url_credentials_length(text);
        if (!length)
            continue;
        string_list pieces = split(copy_text(text, length), ":;");
        const char *server = until(text + length, "/:; \t\r\n");
        const char *last = or_else(LAST(pieces), "");
        add_secret(identity, format("%s%s", last, server), format(SCRUBBED "%s", server));
        EACH (piece, pieces)
            if (piece != last || strlen(piece) >= SHORTEST_SECRET)
                add_name(identity, piece, SCRUBBED);
    }
}

struct identity *identity_in(const struct snapshot *snapshot)
{
    struct identity *identity = arena_allocate(sizeof *identity);
    EACH (group, snapshot->groups) {
        add_home(identity, variable_of(group->variables, "HOME"));
        add_user(identity, variable_of(group->variables, "SUDO_USER"));
        EACH (member, group->members)
            add_host(identity, member->host);
    }
    add_host(identity, this_host());
    add_home(identity, getenv("HOME"));
    add_user(identity, getenv("USER"));
    add_user(identity, getenv("LOGNAME"));
    add_account(identity);
    for (char **variable = environ; *variable; variable++) {
        const char *value = after(*variable, "=");
        if (value && strlen(value) >= SHORTEST_SECRET && *value != '/' &&
            matches_any(until(*variable, "="), SECRET_VARIABLES))
            add_secret(identity, value, SCRUBBED);
    }
    SORT(identity->homes, longest_first);
    return identity;
}

struct match {
    size_t length;
    const char *stand_in;
};

static struct match own_home_at(const struct identity *identity, const char *at)
{
    EACH (home, identity->homes)
        if (starts_with(at, home) && !continues_name(at[strlen(home)]))
            return (struct match){strlen(home), REDACTED_HOME};
    return (struct match){0};
}

static struct match other_home_at(struct identity *identity, const char *at)
{
    if (!starts_with(at, "/home/"))
        return (struct match){0};
    const char *start = at + strlen("/home/"), *end = start;
    while (continues_name(*end) || *end == '@')
        end++;
    const char *name = copy_text(start, (size_t)(end - start));
    if (!may_be_neighbour(name))
        return (struct match){0};
    return (struct match){(size_t)(end - at),
                          format("/home/%s", stand_in_for_neighbour(identity, name))};
}

/* As in "jdoe2" or "JdoeRuns". */
static bool is_break_in_compound(char left, char right)
{
    return !isalpha((unsigned char)left) != !isalpha((unsigned char)right) ||
           (islower((unsigned char)left) && isupper((unsigned char)right));
}

static bool is_edge(const struct alias *alias, char outside, char left, char right)
{
    size_t length = strlen(alias->name);
    if (length <= LONGEST_SHORT_NAME)
        return !continues_name(outside);
    return !is_letter(outside) ||
           (equal(alias->stand_in, PERSON) &&
            (length >= SHORTEST_IN_WORD ||
             (length >= SHORTEST_IN_COMPOUND && is_break_in_compound(left, right))));
}

/* The longest known name that starts at `at`. */
static struct match name_at(struct identity *identity, const char *at, char before)
{
    char word[LONGEST_NAME + 1];
    struct match best = {0};
    for (size_t length = 1; length <= identity->longest_name && at[length - 1]; length++) {
        word[length - 1] = folded(at[length - 1]);
        word[length] = '\0';
        struct alias *alias =
            identity->has_name_of_length[length] ? map_get(&identity->by_name, word) : NULL;
        /* A short name in another case is likelier to be an ordinary word. */
        bool is_spelt_right =
            alias && (starts_with(at, alias->name) || length > LONGEST_SHORT_NAME);
        if (is_spelt_right && !alias->is_spared &&
            (!alias->is_only_in_paths || strchr("/\\", before)) &&
            is_edge(alias, before, before, *at) &&
            is_edge(alias, at[length], at[length - 1], at[length])) {
            alias->was_seen = true;
            best = (struct match){length, alias->stand_in};
        }
    }
    return best;
}

/* A word that is the same on every machine stands for itself, whichever name is a part of it. */
static struct match system_word_at(const char *at)
{
    size_t length = 0;
    while (continues_name(at[length]))
        length++;
    const char *word = copy_text(at, length);
    return trace_is_cuda_name(word) || matches_any(word, SYSTEM_WORDS)
               ? (struct match){length, word}
               : (struct match){0};
}

const char *anonymous_text(struct identity *identity, const char *text, bool is_log)
{
    EACH (secret, identity->secrets)
        if (contains(text, secret->name))
            text = replace_all(text, secret->name, secret->stand_in);
    text = scrub_credentials(text, is_log);
    struct builder result = {0};
    for (const char *at = text; *at;) {
        char before = *(at == text ? " " : at - 1);
        struct match match = {0};
        if (*at == '/' && !continues_name(before))
            match = own_home_at(identity, at);
        if (!match.length && *at == '/')
            match = other_home_at(identity, at);
        if (!match.length && !continues_name(before) && continues_name(*at))
            match = system_word_at(at);
        if (!match.length)
            match = name_at(identity, at, before);
        append_bytes(&result, match.length ? match.stand_in : at,
                     match.length ? strlen(match.stand_in) : 1);
        at += match.length ? match.length : 1;
    }
    return scrub_people(built(&result));
}
