#include "bundle/anonymize.h"

#include "bundle/credentials.h"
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
    "torch lib lib64 bin usr opt tmp local home localhost docker linux nobody so cublas cudnn "    \
    "nccl jax tensorflow cupy public shared default all?users support info help noreply none "     \
    "null redacted email"
#define SYSTEM_DIRECTORIES                                                                         \
    "/ /tmp /usr /usr/local /usr/lib /usr/bin /usr/sbin /lib /bin /opt /var /home"
#define SYSTEM_WORDS "site-packages dist-packages x86_64* aarch64* ld-linux* __* _Z*"
#define LONGEST_SHORT_NAME 2 /* such a name is replaced only where it is a whole word */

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

static const char *folded_name(const char *name)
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

static void add_name(struct aliases *aliases, const char *name, const char *replacement)
{
    size_t length = name ? strlen(name) : 0;
    /* A number with up to two dots is also a version. */
    bool is_number = length && strspn(name, "0123456789.") == length &&
                     split(name, ".").count < 4 && (length < 5 || strchr(name, '.'));
    if (length < 2 || length > LONGEST_NAME || is_number ||
        matches_any(folded_name(name), IMPERSONAL_NAMES) ||
        map_get(&aliases->by_name, folded_name(name)))
        return;
    map_put(&aliases->by_name, folded_name(name),
            PUSH(aliases->names, NEW(struct alias, name, .replacement = replacement)));
    aliases->has_name_of_length[length] = true;
    aliases->longest_name = length > aliases->longest_name ? length : aliases->longest_name;
}

/* A directory service's accounts are "DOMAIN\name" or "name@domain". */
static void add_user(struct aliases *aliases, const char *name)
{
    if (!name || matches_any(folded_name(name), IMPERSONAL_NAMES))
        return;
    add_name(aliases, name, PERSON);
    const char *bare = until(or_else(after(name, "\\"), name), "@");
    add_name(aliases, bare, PERSON);
    add_name(aliases, replace_all(folded_name(bare), ".", ""), PERSON);
    if (strlen(bare) > SHORTEST_IN_COMPOUND) /* "J.Smith" for "jsmith" */
        add_name(aliases, format("%c.%s", *bare, bare + 1), PERSON);
    string_list words = split(replace_all(replace_all(name, "%20", " "), "\\ ", " "), " ");
    EACH (word, words)
        if (words.count > 1 && strlen(word) >= SHORTEST_IN_COMPOUND)
            add_name(aliases, word, PERSON);
}

/* Each other user gets their own replacement, so that the paths of two users stay different. */
static const char *replacement_for_other_user(struct aliases *aliases, const char *name)
{
    const struct alias *known = map_get(&aliases->by_name, folded_name(name));
    if (known && equal(known->replacement, PERSON))
        return PERSON;
    if (!map_get(&aliases->other_users, name))
        map_put(&aliases->other_users, name, format(PERSON "%zu", aliases->other_users.count + 2));
    return map_get(&aliases->other_users, name);
}

static bool may_be_user_name(const char *name)
{
    return is_letter(*name) && !is_library_name(name) &&
           !matches_any(name, IMPERSONAL_NAMES " USER* users staff students people");
}

void add_personal_names(struct aliases *aliases, const char *text)
{
    EACH (home, aliases->homes) /* our home's own path may end in "/home" */
        if (contains(text, home))
            text = replace_all(text, format("%s/", home), REDACTED_HOME "/");
    /* A password in a URL looks like the start of an address. */
    struct personal_names found =
        personal_names_in(contains(text, "://") ? scrub_credentials(text, false) : text);
    EACH (name, found.accounts)
        add_user(aliases, name);
    size_t first_from_homes = aliases->names.count;
    EACH (name, found.in_foreign_homes)
        add_user(aliases, name);
    EACH (name, found.in_linux_homes)
        if (may_be_user_name(name))
            add_name(aliases, name, replacement_for_other_user(aliases, name));
    for (size_t i = first_from_homes; i < aliases->names.count; i++)
        aliases->names.items[i]->is_only_in_paths =
            strlen(aliases->names.items[i]->name) <= SHORTEST_IN_COMPOUND;
}

static void add_host(struct aliases *aliases, const char *host)
{
    if (!host || map_get(&aliases->hosts, host))
        return;
    const char *replacement = format("HOST%zu", aliases->hosts.count + 1);
    map_put(&aliases->hosts, host, replacement);
    add_name(aliases, host, replacement);
    add_name(aliases, until(host, "."), replacement);
}

static void add_home(struct aliases *aliases, const char *home)
{
    if (!starts_with(home, "/") || matches_any(collapse_path(home), SYSTEM_DIRECTORIES))
        return;
    add_unique(&aliases->homes, collapse_path(home));
    add_unique(&aliases->homes, real_path(&this_machine, home));
    add_user(aliases, base_name(collapse_path(home)));
}

/* Adds our own entry in /etc/passwd. getpwuid would load name-service libraries through the user's
 * library path, which may be broken. */
static void add_account(struct aliases *aliases)
{
    EACH (line, split(read_text(&this_machine, "/etc/passwd"), "\n")) {
        string_list fields = split(line, ":");
        if (fields.count > 5 && equal(fields.items[2], format("%u", getuid()))) {
            add_user(aliases, fields.items[0]);
            add_user(aliases, getuid() >= FIRST_PERSONAL_UID ? until(fields.items[4], ",") : NULL);
            add_home(aliases, fields.items[5]);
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

void add_secret(struct aliases *aliases, const char *secret, const char *replacement)
{
    if (ANY(known, aliases->secrets, equal(known->name, secret)))
        return;
    PUSH(aliases->secrets, NEW(struct alias, secret, .replacement = replacement));
    SORT(aliases->secrets, longest_name_first);
}

void add_url_credentials(struct aliases *aliases, const char *text)
{
    while ((text = after(text, "://"))) {
        size_t length = url_credentials_length(text);
        if (!length)
            continue;
        string_list pieces = split(copy_text(text, length), ":;");
        const char *server = until(text + length, "/:; \t\r\n");
        const char *last = or_else(LAST(pieces), "");
        add_secret(aliases, format("%s%s", last, server), format(SCRUBBED "%s", server));
        EACH (piece, pieces)
            if (piece != last || strlen(piece) >= SHORTEST_SECRET)
                add_name(aliases, piece, SCRUBBED);
    }
}

struct aliases *aliases_for(const struct snapshot *snapshot)
{
    struct aliases *aliases = arena_allocate(sizeof *aliases);
    EACH (group, snapshot->groups) {
        add_home(aliases, variable_of(group->variables, "HOME"));
        add_user(aliases, variable_of(group->variables, "SUDO_USER"));
        EACH (member, group->members)
            add_host(aliases, member->host);
    }
    add_host(aliases, this_host());
    add_home(aliases, getenv("HOME"));
    add_user(aliases, getenv("USER"));
    add_user(aliases, getenv("LOGNAME"));
    add_account(aliases);
    for (char **variable = environ; *variable; variable++) {
        const char *value = after(*variable, "=");
        if (value && strlen(value) >= SHORTEST_SECRET && *value != '/' &&
            matches_any(until(*variable, "="), SECRET_VARIABLES))
            add_secret(aliases, value, SCRUBBED);
    }
    SORT(aliases->homes, longest_first);
    return aliases;
}

struct match {
    size_t length;
    const char *replacement;
};

static struct match own_home_at(const struct aliases *aliases, const char *at)
{
    const char *own =
        FIND(home, aliases->homes, starts_with(at, home) && !continues_name(at[strlen(home)]));
    return (struct match){own ? strlen(own) : 0, REDACTED_HOME};
}

static struct match other_home_at(struct aliases *aliases, const char *at)
{
    if (!starts_with(at, "/home/"))
        return (struct match){0};
    const char *start = at + strlen("/home/"), *end = start;
    while (continues_name(*end) || *end == '@')
        end++;
    const char *name = copy_text(start, (size_t)(end - start));
    if (!may_be_user_name(name))
        return (struct match){0};
    return (struct match){(size_t)(end - at),
                          format("/home/%s", replacement_for_other_user(aliases, name))};
}

/* As in "jdoe2" or "JdoeRuns". */
static bool is_break_in_compound(char left, char right)
{
    return !isalpha((unsigned char)left) != !isalpha((unsigned char)right) ||
           (islower((unsigned char)left) && isupper((unsigned char)right));
}

/* True if the name may begin or end between the characters `left` and `right`. `outside` is the one
 * of the two that is not part of the name. */
static bool is_name_boundary(const struct alias *alias, char outside, char left, char right)
{
    size_t length = strlen(alias->name);
    if (length <= LONGEST_SHORT_NAME)
        return !continues_name(outside);
    return !is_letter(outside) ||
           (equal(alias->replacement, PERSON) &&
            (length >= SHORTEST_IN_WORD ||
             (length >= SHORTEST_IN_COMPOUND && is_break_in_compound(left, right))));
}

/* The longest known name that starts at `at`. */
static struct match name_at(struct aliases *aliases, const char *at, char before)
{
    char word[LONGEST_NAME + 1];
    struct match best = {0};
    for (size_t length = 1; length <= aliases->longest_name && at[length - 1]; length++) {
        word[length - 1] = folded(at[length - 1]);
        word[length] = '\0';
        struct alias *alias =
            aliases->has_name_of_length[length] ? map_get(&aliases->by_name, word) : NULL;
        /* A short name in another case is likelier to be an ordinary word. */
        bool is_spelt_right =
            alias && (starts_with(at, alias->name) || length > LONGEST_SHORT_NAME);
        if (is_spelt_right && !alias->is_kept &&
            (!alias->is_only_in_paths || strchr("/\\", before)) &&
            is_name_boundary(alias, before, before, *at) &&
            is_name_boundary(alias, at[length], at[length - 1], at[length])) {
            alias->was_found = true;
            best = (struct match){length, alias->replacement};
        }
    }
    return best;
}

/* Matches a word that is the same on every machine, such as "site-packages", and replaces it with
 * itself. So a user called "site" does not change it. */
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

/* First replaces secrets. Then, at each position, tries in turn: our home directory, another home
 * directory, a word that must stay, and a known name. Last come e-mail addresses. */
const char *anonymous_text(struct aliases *aliases, const char *text, bool is_log)
{
    EACH (secret, aliases->secrets)
        if (contains(text, secret->name))
            text = replace_all(text, secret->name, secret->replacement);
    text = scrub_credentials(text, is_log);
    struct builder result = {0};
    for (const char *at = text; *at;) {
        char before = *(at == text ? " " : at - 1);
        struct match match = {0};
        if (*at == '/' && !continues_name(before))
            match = own_home_at(aliases, at);
        if (!match.length && *at == '/')
            match = other_home_at(aliases, at);
        if (!match.length && !continues_name(before) && continues_name(*at))
            match = system_word_at(at);
        if (!match.length)
            match = name_at(aliases, at, before);
        append_bytes(&result, match.length ? match.replacement : at,
                     match.length ? strlen(match.replacement) : 1);
        at += match.length ? match.length : 1;
    }
    return scrub_people(built(&result));
}
