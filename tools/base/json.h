/* Jansson for strings that need not be UTF-8; see TRACE_RAW_BYTE_BASE for the other bytes. */
#pragma once

#include "base/text.h"

#include <jansson.h>
#include <stdint.h>

/* NULL becomes null. */
json_t *json_from_text(const char *text);
json_t *json_from_strings(string_list list);
/* NULL unless the value is a string. Valid as long as the value is. */
const char *text_of_json(const json_t *value);
/* Serialises the value, with a final newline, and releases it. Also escapes the controls and
 * direction marks that JSON would let through. */
const char *json_line(json_t *json, size_t flags) NONNULL_RESULT;
void json_set_text(json_t *object, const char *key, const char *text);
const char *json_get_text(const json_t *object, const char *key);
/* 0 if absent or of another type. */
int64_t json_get_integer(const json_t *object, const char *key);
