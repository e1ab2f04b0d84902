/* A document on the first line, and an operation on each of the others. A patch does what its
 * operations do one by one, each leaves its value where it says, and one that fails changes
 * nothing. Undoing it gives the original, and the difference between the two leads from each to the
 * other. */
#include <stdlib.h>
#include <string.h>

#include "agui/json_diff.h"
#include "agui/json_patch.h"
#include "base/text.h"
#include "support/fuzz.h"

enum {
    /* Each can double the document. The unit tests take that to its bound, which is slow. */
    OPERATIONS_MAX = 8
};

/* The patcher links elements itself, and cJSON appends through the first one's `prev`. */
static void check_links(const cJSON *parent)
{
    JSON_EACH (child, parent) {
        REQUIRE((child->next ? child->next : parent->child)->prev == child);
        check_links(child);
    }
}

static void check_difference(const cJSON *from, const cJSON *to)
{
    struct error error;
    cJSON *patch = json_diff(from, to), *result = json_copy(from);
    REQUIRE(json_patch_apply(&result, patch, NULL, &error) && fuzz_same_json(result, to));
    json_free(result);
    json_free(patch);
}

static void check_ways_back(const cJSON *document, const cJSON *result, const cJSON *undo)
{
    cJSON *undone = json_copy(result);
    json_patch_undo(&undone, undo);
    REQUIRE(json_equal(undone, document));
    json_free(undone);
    check_difference(document, result);
    check_difference(result, document);
}

static cJSON *apply(const cJSON *document, const cJSON *patch)
{
    struct error error;
    cJSON *result = json_copy(document), *undo = cJSON_CreateArray();
    struct json_patcher *trial = json_patch_begin(&result, patch, &error);
    if (trial)
        json_patch_end(trial, false);
    REQUIRE(fuzz_same_json(result, document));
    check_links(result);
    if (json_patch_apply(&result, patch, undo, &error)) {
        check_links(result);
        check_ways_back(document, result, undo);
    } else {
        REQUIRE(fuzz_is_error(&error, "invalid_patch"));
        json_replace(&result, NULL);
    }
    json_free(undo);
    return result;
}

static cJSON *apply_one(const cJSON *document, const cJSON *operation)
{
    cJSON *patch = cJSON_CreateArray();
    json_append(patch, json_copy(operation));
    cJSON *result = apply(document, patch);
    json_free(patch);
    return result;
}

/* Returns the value at a valid pointer, or NULL. A last `-` is the element just appended. */
static const cJSON *find(const cJSON *value, const char *pointer)
{
    while (value && *pointer) {
        struct buffer token = {0};
        for (pointer++; *pointer && *pointer != '/'; pointer++)
            buffer_append(&token, *pointer != '~' ? pointer : *++pointer == '0' ? "~" : "/", 1);
        const char *key = buffer_string(&token);
        if (!cJSON_IsArray(value))
            value = json_member(value, key);
        else if (text_equal(key, "-"))
            value = cJSON_GetArrayItem(value, cJSON_GetArraySize(value) - 1);
        else
            value = cJSON_GetArrayItem(value, (int)strtol(key, NULL, 10));
        buffer_free(&token);
    }
    return value;
}

static size_t count_values(const cJSON *value)
{
    size_t count = 1;
    JSON_EACH (child, value)
        count += count_values(child);
    return count;
}

static void check_effect(const cJSON *before, const cJSON *operation, const cJSON *after)
{
    const char *name = json_get_string(operation, "op");
    const char *path = json_get_string(operation, "path");
    if (text_equal(name, "remove")) {
        REQUIRE(path[0]
                    ? count_values(after) + count_values(find(before, path)) == count_values(before)
                    : cJSON_IsNull(after));
    } else if (text_equal(name, "move") || text_equal(name, "copy")) {
        const cJSON *source = find(before, json_get_string(operation, "from"));
        REQUIRE(source && json_equal(find(after, path), source));
    } else {
        REQUIRE(json_equal(find(after, path), json_member(operation, "value")));
    }
    if (text_equal(name, "test"))
        REQUIRE(fuzz_same_json(before, after));
}

static cJSON *apply_each(const cJSON *document, const cJSON *patch)
{
    cJSON *current = json_copy(document);
    for (const cJSON *operation = patch->child; operation && current; operation = operation->next) {
        cJSON *next = apply_one(current, operation);
        if (next)
            check_effect(current, operation, next);
        json_free(current);
        current = next;
    }
    return current;
}

static void check_storable(const cJSON *result)
{
    struct error error;
    char *text = json_print(result);
    cJSON *again = json_parse(text, strlen(text), &error);
    REQUIRE(json_equal(result, again) && json_size(result) == strlen(text));
    json_free(again);
    free(text);
}

void fuzz_one(const char *bytes, size_t length)
{
    cJSON *patch = fuzz_parse_lines(bytes, length);
    cJSON *document = cJSON_DetachItemFromArray(patch, 0);
    if (document && cJSON_GetArraySize(patch) <= OPERATIONS_MAX) {
        cJSON *whole = apply(document, patch), *stepwise = apply_each(document, patch);
        REQUIRE(!whole == !stepwise && fuzz_same_json(whole, stepwise));
        if (whole)
            check_storable(whole);
        json_free(whole);
        json_free(stepwise);
    }
    json_free(document);
    json_free(patch);
}
