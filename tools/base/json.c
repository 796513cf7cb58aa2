#include "base/json.h"

#include <cudatrace/trace.h>
#include <stdlib.h>

json_t *json_from_text(const char *text)
{
    if (!text)
        return json_null();
    struct builder encoded = {0};
    const char *plain = text;
    for (size_t length; *text; text += length ? length : 1) {
        if ((length = trace_utf8_length(text)))
            continue;
        unsigned point = TRACE_RAW_BYTE_BASE + (unsigned char)*text;
        const char bytes[] = {(char)(0xE0 | point >> 12), (char)(0x80 | (point >> 6 & 0x3F)),
                              (char)(0x80 | (point & 0x3F))};
        append_bytes(&encoded, plain, (size_t)(text - plain));
        append_bytes(&encoded, bytes, sizeof bytes);
        plain = text + 1;
    }
    if (!encoded.length)
        return json_string_nocheck(plain);
    append(&encoded, plain);
    return json_string_nocheck(built(&encoded));
}

json_t *json_from_strings(string_list list)
{
    json_t *array = json_array();
    EACH (text, list)
        json_array_append_new(array, json_from_text(text));
    return array;
}

const char *text_of_json(const json_t *value)
{
    const char *text = json_string_value(value);
    if (!text || !strchr(text, '\xEF'))
        return text;
    struct builder decoded = {0};
    for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
        char byte = (char)*at;
        if (at[0] == 0xEF && (at[1] == 0x9E || at[1] == 0x9F) && at[2]) {
            byte = (char)((at[1] & 3) << 6 | (at[2] & 0x3F));
            at += 2;
        }
        append_bytes(&decoded, &byte, 1);
    }
    return built(&decoded);
}

const char *json_line(json_t *json, size_t flags)
{
    struct builder line = {0};
    char *dumped = check_allocation(json_dumps(json, flags));
    const char *copied = dumped, *at = dumped;
    while (*at) {
        size_t length = trace_utf8_length(at);
        if (length > 1 && !trace_printable_length(at)) {
            append_bytes(&line, copied, (size_t)(at - copied));
            append(&line, format("\\u%04X", trace_code_point(at, length)));
            copied = at + length;
        }
        at += length ? length : 1;
    }
    append(&line, copied);
    append(&line, "\n");
    free(dumped);
    json_decref(json);
    return built(&line);
}

void json_set_text(json_t *object, const char *key, const char *text)
{
    json_object_set_new(object, key, json_from_text(text));
}

const char *json_get_text(const json_t *object, const char *key)
{
    return text_of_json(json_object_get(object, key));
}

int64_t json_get_integer(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}
