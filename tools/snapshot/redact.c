#include "snapshot/redact.h"

#include "snapshot/schema.h"
#include "snapshot/scrub.h"
#include "support/map.h"
#include "trace/store.h"

#include <ctype.h>
#include <stdlib.h>
#include <unistd.h>

#define REDACTED_HOME "/home/USER"
#define UNSENT_VARIABLES                                                                           \
    "PYTHONPATH PYTHONUSERBASE PMIX_NAMESPACE OMPI_MCA_* PMI_JOBID TORCHELASTIC_RUN_ID "           \
    "SLURM_STEP_ID"
#define VARIABLES_SENT_AS_SET "SLURM_JOB_ID PBS_JOBID LSB_JOBID"
#define SECRET_VARIABLES "*TOKEN* *SECRET* *PASSW* *_KEY* *APIKEY* *CREDENTIAL* *AUTH* *PRIVATE*"
/* These accounts name nobody, and their names are ordinary words in a path. */
#define IMPERSONAL_NAMES                                                                           \
    "root user USER admin ubuntu debian nvidia cuda conda python python3 torch lib bin usr opt "   \
    "tmp local home localhost docker linux nobody"
/* Only these hold text from the machine. The rest are our own words, which a short name might
 * match. */
#define OWN_WORD_FIELDS                                                                            \
    "kind state outcome status level source proved_to rule near_miss manager step code title "     \
    "container version glibc build_id listed_hash"

struct redactor {
    string_list homes, secrets;
    struct map names, done; /* a user or host name, and its stand-in */
    size_t hosts;
};

static void add_name(struct redactor *redactor, const char *name, const char *stand_in)
{
    if (name && strlen(name) > 1 && !matches_any(name, IMPERSONAL_NAMES) &&
        !map_get(&redactor->names, name))
        map_put(&redactor->names, name, stand_in);
}

static void add_host(struct redactor *redactor, const char *host)
{
    if (!host || map_get(&redactor->names, host))
        return;
    const char *stand_in = format("HOST%zu", ++redactor->hosts);
    map_put(&redactor->names, host, stand_in);
    add_name(redactor, until(host, "."), stand_in);
}

static void add_home(struct redactor *redactor, const char *home)
{
    if (!starts_with(home, "/") || matches_any(collapse_path(home), "/ /tmp /usr /opt /home"))
        return;
    add_unique(&redactor->homes, collapse_path(home));
    add_unique(&redactor->homes, real_path(home));
    add_name(redactor, base_name(collapse_path(home)), "USER");
}

static int longest_first(const void *left, const void *right)
{
    return (int)strlen(right) - (int)strlen(left);
}

/* Not getpwuid: it would load name-service libraries through the user's broken path. */
static void add_account(struct redactor *redactor)
{
    string_list lines = split(read_text("/etc/passwd"), "\n");
    EACH (line, lines) {
        string_list fields = split(line, ":");
        if (fields.count > 5 && equal(fields.items[2], format("%u", getuid()))) {
            add_name(redactor, fields.items[0], "USER");
            add_home(redactor, fields.items[5]);
        }
    }
}

static void learn_identity(struct redactor *redactor, const struct snapshot *snapshot)
{
    EACH (stack, snapshot->stacks) {
        add_home(redactor, variable_of(stack->variables, "HOME"));
        add_name(redactor, variable_of(stack->variables, "SUDO_USER"), "USER");
        EACH (member, stack->members)
            add_host(redactor, member->host);
    }
    add_host(redactor, this_host());
    add_home(redactor, getenv("HOME"));
    add_name(redactor, getenv("USER"), "USER");
    add_name(redactor, getenv("LOGNAME"), "USER");
    add_account(redactor);
    for (char **variable = environ; *variable; variable++) {
        const char *value = after(*variable, "=");
        if (value && strlen(value) >= 8 && *value != '/' &&
            matches_any(until(*variable, "="), SECRET_VARIABLES))
            add_unique(&redactor->secrets, value);
    }
    SORT(redactor->homes, longest_first);
}

static bool continues_name(char letter)
{
    return isalnum((unsigned char)letter) || (letter && strchr("._-", letter));
}

/* The length of the home folder at `at`: the user's own, or anyone's below /home. */
static size_t home_length(const struct redactor *redactor, const char *at)
{
    EACH (home, redactor->homes)
        if (starts_with(at, home) && !continues_name(at[strlen(home)]))
            return strlen(home);
    size_t length = starts_with(at, "/home/") ? strlen("/home/") : 0, start = length;
    while (length && continues_name(at[length]))
        length++;
    return length > start ? length : 0;
}

/* The longest known name that starts at `at` and ends at a word's end. */
static size_t name_length(const struct redactor *redactor, const char *at, const char **stand_in)
{
    char word[256];
    size_t best = 0;
    for (size_t length = 1; length < sizeof word && continues_name(at[length - 1]); length++) {
        word[length - 1] = at[length - 1];
        word[length] = '\0';
        if (!isalnum((unsigned char)at[length]) && map_get(&redactor->names, word))
            *stand_in = map_get(&redactor->names, word), best = length;
    }
    return best;
}

static const char *redact_text(struct redactor *redactor, const char *original, bool is_log)
{
    if (map_get(&redactor->done, original))
        return map_get(&redactor->done, original);
    const char *text = original;
    EACH (secret, redactor->secrets)
        text = contains(text, secret) ? replace_all(text, secret, SCRUBBED) : text;
    text = scrub_credentials(text, is_log);
    struct builder result = {0};
    for (const char *at = text; *at;) {
        const char *stand_in = REDACTED_HOME;
        size_t length =
            *at == '/' && (at == text || !continues_name(at[-1])) ? home_length(redactor, at) : 0;
        if (!length && (at == text || !isalnum((unsigned char)at[-1])))
            length = name_length(redactor, at, &stand_in);
        append_bytes(&result, length ? stand_in : at, length ? strlen(stand_in) : 1);
        at += length ? length : 1;
    }
    map_put(&redactor->done, format("%s", original), built(&result));
    return built(&result);
}

static void redact_json(struct redactor *redactor, json_t *json, const char *field)
{
    const char *key;
    json_t *value;
    size_t index;
    if (json_is_string(json) && !matches_any(field, OWN_WORD_FIELDS)) {
        json_t *clean =
            json_from_text(redact_text(redactor, text_of_json(json), equal(field, "log")));
        json_string_set_nocheck(json, json_string_value(clean));
        json_decref(clean);
    }
    json_array_foreach (json, index, value)
        redact_json(redactor, value, field);
    json_object_foreach (json, key, value)
        redact_json(redactor, value, key);
}

static variable_list sendable(variable_list variables)
{
    variable_list kept = {0};
    EACH (variable, variables)
        if (!matches_any(variable->name, UNSENT_VARIABLES))
            PUSH(kept, matches_any(variable->name, VARIABLES_SENT_AS_SET)
                           ? NEW(struct variable, variable->name, "set")
                           : variable);
    return kept;
}

/* A command line given as one "file", as to a failed exec, can hold arguments. */
static request_list without_exec_arguments(request_list requests)
{
    request_list kept = {0};
    EACH (request, requests) {
        struct request *copy = PUSH(kept, arena_copy(request, sizeof *request));
        if (copy->kind == REQUEST_EXEC)
            copy->name = until(copy->name, " ");
    }
    return kept;
}

struct snapshot *redacted(const struct snapshot *original)
{
    struct redactor redactor = {0};
    struct snapshot snapshot = *original;
    learn_identity(&redactor, original);
    snapshot.stacks.items = NULL, snapshot.stacks.count = 0;
    EACH (stack, original->stacks) {
        struct stack *copy = PUSH(snapshot.stacks, arena_copy(stack, sizeof *stack));
        copy->variables = sendable(stack->variables);
        copy->requests = without_exec_arguments(stack->requests);
        copy->script = stack->script ? base_name(stack->script) : NULL;
    }
    json_t *json = snapshot_to_json(&snapshot);
    redact_json(&redactor, json, "");
    const char *error;
    struct snapshot *result = snapshot_from_json(json, &error);
    if (!result)
        fail("redacting spoiled the field %s; no bundle was written", error);
    json_decref(json);
    return result;
}
