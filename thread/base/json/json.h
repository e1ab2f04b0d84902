/* JSON, and the only place that deals with cJSON's hazards. Parse and print through here, never
 * through cJSON: strings are text (base/text.h) and come back exactly, numbers keep their digits,
 * the last of two equal keys wins, and lookups respect case. cJSON's type tests and constructors
 * are safe to call directly. Whoever receives a `cJSON *` that is not const frees it. A value's
 * text may be shared with other values, so it is never changed in place. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include <cjson/cJSON.h>

#include "base/buffer.h"
#include "base/error.h"
#include "base/list.h"

/* These do not know how json_node.c lays out a value. */
#pragma GCC poison cJSON_Delete cJSON_Duplicate cJSON_SetValuestring cJSON_DetachItemViaPointer
#pragma GCC poison cJSON_DeleteItemFromArray cJSON_DeleteItemFromObject cJSON_ReplaceItemViaPointer
#pragma GCC poison cJSON_DeleteItemFromObjectCaseSensitive cJSON_ReplaceItemInArray
#pragma GCC poison cJSON_ReplaceItemInObject cJSON_ReplaceItemInObjectCaseSensitive

enum {
    JSON_DEPTH_MAX = 128,
    /* What we store wraps outside values in a few levels of our own. */
    JSON_STORED_DEPTH_MAX = 2 * JSON_DEPTH_MAX,
};

/* Declares `item` and visits each element or member of `parent`, which may be NULL. */
#define JSON_EACH(item, parent)                                                                    \
    for (const cJSON *item = json_first(parent); item; item = item->next)

/* Makes cJSON abort when memory runs out. Call once. */
void json_initialize(void);

/* Parses strict JSON in UTF-8, after an optional byte order mark. On failure returns NULL with the
 * code `invalid_json` and a message that gives the cause and its place. */
cJSON *json_parse(const char *bytes, size_t length, struct error *error);

/* The same for JSON that we wrote, and for JSON held in text, such as a tool call's arguments. */
cJSON *json_parse_stored(const char *bytes, size_t length, struct error *error);
cJSON *json_parse_text(const char *text, struct error *error);

/* Of two equal keys the others keep the last. This fails instead, for text that is checked here and
 * then passed on as it is to a parser that might keep the first. */
cJSON *json_parse_unambiguous_text(const char *text, struct error *error);

/* json_parse() within `limits.jsonDepth` and `limits.jsonValues`, for what has just come from
 * outside and never for what was stored. Past either, it stops and fails with the code
 * `request_too_large` and a message that names the key. The second does so for text. */
cJSON *json_parse_request(const char *bytes, size_t length, struct error *error);
cJSON *json_parse_request_text(const char *text, struct error *error);

/* Reads the JSON string at `cursor` into `text`, with no allocation, and returns what follows it.
 * Returns NULL if there is none, or if it takes more than `capacity` bytes as it is written. */
const char *json_read_string(const char *cursor, const char *end, char *text, size_t capacity);

/* The same for a whole number that is not negative, which something must follow. */
const char *json_read_count(const char *cursor, const char *end, int64_t *count);

/* These append compact JSON in valid UTF-8. NULL is written as null. */
void json_write(struct buffer *output, const cJSON *value);
void json_write_string(struct buffer *output, const char *text);

/* Writes without copying a photo or other shared text. For each, what `output` has so far and then
 * the text are added to `pieces`, as shared buffers. The JSON is those and then `output`.
 * With NULL for `pieces`, it is json_write(). */
void json_write_pieces(struct list *pieces, struct buffer *output, const cJSON *value);

/* Appends `,"key":value`, or nothing if the value is NULL. The key needs no escaping. */
void json_write_member(struct buffer *output, const char *key, const cJSON *value);
void json_write_string_member(struct buffer *output, const char *key, const char *text);

/* About how many bytes json_write() appends for a value, or 0 for NULL. It prints nothing, and does
 * not count escapes. */
size_t json_estimate_bytes(const cJSON *value);

/* Continues a hash (base/hash.h) over a value, which may be NULL. It is not to be stored. */
uint64_t json_hash(uint64_t hash, const cJSON *value);

/* Returns what json_write() appends, for the caller to free. */
char *json_print(const cJSON *value);

/* The same, except that a string is given as it is. */
char *json_print_bare(const cJSON *value);

/* How many bytes json_write() would append. */
size_t json_size(const cJSON *value);

/* Lookups take NULL or any value as `object`. They return NULL, or the fallback, for a member that
 * is absent, null or of another type; only json_member() tells null from absent. */
const cJSON *json_member(const cJSON *object, const char *key);
const cJSON *json_get(const cJSON *object, const char *key);
const char *json_get_string(const cJSON *object, const char *key);
const char *json_get_filled(const cJSON *object, const char *key); /* a string that is not empty */
int64_t json_get_integer(const cJSON *object, const char *key, int64_t fallback);
bool json_get_boolean(const cJSON *object, const char *key, bool fallback);
const cJSON *json_first(const cJSON *parent);

/* These replace a member of the same key, and do nothing if the value is NULL. json_set() takes
 * the value over; the others copy it. */
void json_set(cJSON *object, const char *key, cJSON *value);
void json_set_copy(cJSON *object, const char *key, const cJSON *value);
void json_set_string(cJSON *object, const char *key, const char *text);
void json_set_integer(cJSON *object, const char *key, int64_t value);
void json_set_boolean(cJSON *object, const char *key, bool value);
void json_remove(cJSON *object, const char *key);

/* The same as json_member() in constant time, for a wide object. It keeps an index from then on. */
cJSON *json_find_indexed(cJSON *object, const char *key);

/* These take `value` over. It goes last, or in front of `next` unless that is NULL, or in the place
 * of `old`, which is freed. To be inserted in an object it needs its key. Appending NULL does
 * nothing. */
void json_append(cJSON *array, cJSON *value);
void json_insert(cJSON *parent, cJSON *next, cJSON *value);
void json_substitute(cJSON *parent, cJSON *old, cJSON *value);
void json_set_key(cJSON *value, const char *key);

/* Takes `value`, which may be NULL, out of its parent and returns it. */
cJSON *json_detach(cJSON *parent, cJSON *value);

/* These take NULL. What is borrowed may be read, put in another value and freed, but not changed,
 * and only while `value` stays as it is. */
cJSON *json_copy(const cJSON *value);
cJSON *json_borrow(const cJSON *value);
void json_free(cJSON *value);

/* An object that borrows the members of `object`, but for those in the NULL-terminated `keys`. The
 * caller frees it before `object`, and may add members but not change them. */
cJSON *json_borrow_without(const cJSON *object, const char *const *keys);

/* Frees `*slot` and stores a copy of `value`, which may be NULL, in it. */
void json_replace(cJSON **slot, const cJSON *value);

/* Equality of values: member order does not count, and 1 equals 1.0. NULL equals only NULL. */
bool json_equal(const cJSON *left, const cJSON *right);

/* Whether one of the elements of `array`, which may be NULL, is that string. */
bool json_has_string(const cJSON *array, const char *text);

/* True for NULL, null, {} and []. */
bool json_is_empty(const cJSON *value);
