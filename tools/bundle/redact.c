#include "bundle/redact.h"

#include "bundle/anonymize.h"
#include "bundle/credentials.h"
#include "knowledge/variables.h"
#include "model/schema.h"

/* These hold our words or a vendor's, which a host called "compute" or "H100" would match. */
#define UNREDACTED_FIELDS                                                                          \
    "topic kind state outcome status level source proved_to rule near_miss manager step code "     \
    "title origin installer project_kind specifier "                                               \
    "container version glibc build_id listed_hash device_code ptx gpus gpu_models "                \
    "device os cpu model full_version system_installer module_version driver_release release "     \
    "cuda cudnn symbol_check relation start python_version replaced_version other_platform "       \
    "refused_variable newest_python other_builds"
#define ARGUMENT_MARKS " \t\r\n=;|&"
#define VARIABLE_FIELDS "variables later_variables overrides proposed changes"

struct pass {
    struct aliases *aliases;
    struct map by_text;
};

static void add_from_json(struct aliases *aliases, json_t *json,
                          void (*add)(struct aliases *, const char *))
{
    const char *key;
    json_t *value;
    size_t index;
    add(aliases, text_of_json(json));
    json_array_foreach (json, index, value)
        add_from_json(aliases, value, add);
    json_object_foreach (json, key, value)
        add_from_json(aliases, value, add);
}

static const char *redacted_text(struct pass *pass, const char *text, const char *field)
{
    if (equal(field, "host"))
        return or_else(map_get(&pass->aliases->hosts, text), "HOST");
    if (matches_any(field, "log output text passage clue root_cause"))
        return anonymous_text(pass->aliases, text, true);
    if (!map_get(&pass->by_text, text))
        map_put(&pass->by_text, format("%s", text), anonymous_text(pass->aliases, text, false));
    return map_get(&pass->by_text, text);
}

static void redact_json(struct pass *pass, json_t *json, const char *field)
{
    const char *key;
    json_t *value;
    size_t index;
    if (json_is_string(json)) {
        json_t *clean = json_from_text(redacted_text(pass, text_of_json(json), field));
        json_string_set_nocheck(json, json_string_value(clean));
        json_decref(clean);
    }
    json_array_foreach (json, index, value)
        redact_json(pass, value, field);
    json_object_foreach (json, key, value)
        if (!matches_any(key, UNREDACTED_FIELDS) &&
            !(equal(key, "name") && matches_any(field, VARIABLE_FIELDS)))
            redact_json(pass, value, key);
}

/* The first word of a command, or SCRUBBED if that is an assignment to a variable. */
static const char *program_in(const char *command)
{
    const char *word = until(command, ARGUMENT_MARKS);
    return word && command[strlen(word)] == '=' ? SCRUBBED : word;
}

/* Variables such as CC and XLA_FLAGS hold arguments, which may be private. A diagnosis needs only
 * the program, or the flag that a fix sets. */
const char *sendable_value(const char *name, const char *value)
{
    if (matches_any(name, "CC CXX CUDACXX NVCC CUDAHOSTCXX NVCC_CCBIN"))
        return program_in(value);
    if (!matches_any(name, "XLA_FLAGS NVCC_PREPEND_FLAGS"))
        return value;
    string_list kept = FILTER(word, split(value, " \t\n"),
                              matches_any(word, "--xla_gpu_cuda_data_dir=* -ccbin=*"));
    return kept.count ? join(kept, " ") : NULL;
}

static variable_list sendable(variable_list variables)
{
    variable_list kept = {0};
    EACH (variable, variables) {
        if (has_role(variable->name, ROLE_SCHEDULER))
            PUSH(kept, NEW(struct variable, variable->name, "set"));
        else if (!has_role(variable->name, ROLE_PRIVATE | ROLE_JOB | ROLE_LAUNCH))
            PUSH(kept, NEW(struct variable, variable->name,
                           sendable_value(variable->name, variable->value)));
    }
    return kept;
}

/* A program may pass a whole command line to exec as the file. Its arguments are then also in the
 * error, and in each path that was tried, so they are added as a secret. */
static void add_arguments(struct aliases *aliases, const char *path)
{
    const char *start = until(path, ARGUMENT_MARKS), *slash = strrchr(start, '/'),
               *command = slash ? path + (slash + 1 - start) : path;
    bool is_tool_path = starts_with(path, "/") && is_cuda_tool(path) && !strpbrk(path, "=\t\n") &&
                        !contains(path, " -") && !contains(path, " /");
    if (equal(start, path) || is_tool_path || strlen(command) < 2)
        return;
    add_secret(aliases, command, program_in(command));
    add_secret(aliases, replace_all(command, "\t", "\\t"), program_in(command));
}

static struct process_group *sendable_group(const struct process_group *group)
{
    struct process_group *copy = arena_copy(group, sizeof *group);
    copy->variables = sendable(group->variables);
    copy->later_variables = sendable(group->later_variables);
    copy->overrides = (override_list){0};
    EACH (override, FILTER(each, group->overrides, !has_role(each->name, ROLE_PRIVATE)))
        PUSH(copy->overrides,
             NEW(struct override, override->name,
                 sendable_value(override->name, override->original), override->by));
    copy->proofs = (__typeof__(copy->proofs)){0};
    EACH (proof, group->proofs) {
        struct proof *sent = PUSH(copy->proofs, arena_copy(proof, sizeof *proof));
        sent->proposed = sendable(proof->proposed);
        sent->changes = sendable(proof->changes);
    }
    copy->script = group->script ? base_name(group->script) : NULL;
    return copy;
}

static struct snapshot *anonymized(json_t *original, struct aliases *aliases)
{
    json_t *json = json_deep_copy(original);
    redact_json(&(struct pass){.aliases = aliases}, json, "");
    const char *error;
    struct snapshot *result = snapshot_from_json(json, &error);
    if (!result)
        fail("redacting spoiled the field %s; no bundle was written", error);
    json_decref(json);
    return result;
}

/* Finds the names that the diagnosis depends on. It begins with every name kept, and replaces each
 * in turn, unless that changes the conclusions. */
static string_list keep_meaningful_names(json_t *json, struct aliases *aliases,
                                         const char *(*conclusions_of)(const struct snapshot *))
{
    string_list spared = {0};
    EACH (alias, aliases->names)
        alias->is_kept = alias->was_found && !equal(alias->replacement, SCRUBBED);
    const char *wanted = conclusions_of(anonymized(json, aliases));
    EACH (alias, aliases->names) {
        if (!alias->is_kept)
            continue;
        alias->is_kept = false;
        alias->is_kept = !equal(conclusions_of(anonymized(json, aliases)), wanted);
        add_unique(&spared, alias->is_kept ? alias->name : NULL);
    }
    return spared;
}

struct redaction redact(const struct snapshot *original,
                        const char *(*conclusions_of)(const struct snapshot *))
{
    struct aliases *aliases = aliases_for(original);
    struct snapshot snapshot = *original;
    snapshot.history = sendable_history(original);
    snapshot.groups = (__typeof__(snapshot.groups)){0};
    EACH (group, original->groups) {
        PUSH(snapshot.groups, sendable_group(group));
        EACH (request, group->requests)
            if (request->kind == REQUEST_EXEC)
                add_arguments(aliases, request->name);
    }
    json_t *json = snapshot_to_json(&snapshot);
    add_from_json(aliases, json_object_get(json, "stacks"), add_url_credentials);
    add_from_json(aliases, json, add_personal_names);
    struct redaction result = {.snapshot = anonymized(json, aliases)};
    if (!equal(conclusions_of(result.snapshot), conclusions_of(&snapshot))) {
        result.spared_names = keep_meaningful_names(json, aliases, conclusions_of);
        result.snapshot = anonymized(json, aliases);
    }
    json_decref(json);
    return result;
}
