/* Changing bytes nearly always breaks JSON's syntax, so most mutations change its tree instead. */
#include "base/json.h"
#include "fuzzer.h"

#define LONGEST_STRING 512

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t capacity);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed);

struct member_of {
    json_t *parent, *value;
    const char *key; /* NULL in an array */
    size_t index;
};
typedef LIST(struct member_of) json_member_list;

static void gather(json_member_list *members, json_t *parent)
{
    const char *key;
    size_t index;
    json_t *value;
    json_object_foreach (parent, key, value)
        gather(members, PUSH(*members, NEW(struct member_of, parent, value, key, 0))->value);
    json_array_foreach (parent, index, value)
        gather(members, PUSH(*members, NEW(struct member_of, parent, value, NULL, index))->value);
}

static size_t below(size_t limit, unsigned *seed)
{
    return (size_t)rand_r(seed) % limit;
}

static json_t *varied(const json_t *value, unsigned *seed)
{
    static const json_int_t numbers[] = {0,   1,   2,   3,         -1,        34,       35,
                                         100, 127, 803, INT32_MAX, INT64_MAX, INT64_MIN};
    if (json_is_integer(value))
        return json_integer(numbers[below(COUNT(numbers), seed)]);
    if (!json_is_string(value))
        return json_deep_copy(value);
    char text[LONGEST_STRING + 1] = {0};
    strncpy(text, json_string_value(value), LONGEST_STRING);
    size_t length = strlen(text);
    text[below(8, seed) ? LLVMFuzzerMutate((uint8_t *)text, length + !length, LONGEST_STRING) : 0] =
        '\0';
    return json_from_text(text);
}

static void replace(const struct member_of *member, json_t *value)
{
    if (member->key)
        json_object_set_new(member->parent, member->key, value);
    else
        json_array_set_new(member->parent, member->index, value);
}

static void mutate(json_member_list members, unsigned *seed)
{
    const struct member_of *target = members.items[below(members.count, seed)],
                           *donor = members.items[below(members.count, seed)];
    size_t way = below(4, seed);
    if (way == 0 && target->key)
        json_object_del(target->parent, format("%s", target->key));
    else if (way == 0)
        json_array_remove(target->parent, target->index);
    else if (way == 1 && !target->key)
        json_array_insert_new(target->parent, below(json_array_size(target->parent), seed),
                              json_deep_copy(target->value));
    else if (way == 1 && donor->key)
        json_object_set_new(target->parent, donor->key, json_deep_copy(donor->value));
    else if (way == 2 && json_typeof(donor->value) == json_typeof(target->value))
        replace(target, json_deep_copy(donor->value));
    else
        replace(target, varied(target->value, seed));
}

/* A bundle is one line of JSON, and a trace many. */
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed)
{
    json_t *documents = json_array();
    string_list lines = split(copy_text((const char *)data, size), "\n");
    EACH (line, lines)
        json_array_append_new(documents, json_loads(line, 0, NULL));
    json_member_list members = {0};
    gather(&members, documents);

    struct builder text = {0};
    if (members.count && below(8, &seed)) {
        mutate(members, &seed);
        for (size_t i = 0; i < json_array_size(documents); i++) {
            char *line = json_dumps(json_array_get(documents, i), JSON_COMPACT);
            append(&text, line);
            append(&text, "\n");
            free(line);
        }
    }
    if (text.length && text.length <= capacity)
        memcpy(data, text.data, size = text.length);
    else
        size = LLVMFuzzerMutate(data, size, capacity);
    json_decref(documents);
    arena_reset();
    return size;
}
