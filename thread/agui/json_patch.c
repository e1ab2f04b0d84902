#include "agui/json_patch.h"

#include <stdlib.h>
#include <string.h>

#include "agui/fields.h"
#include "base/json_pointer.h"
#include "base/memory.h"
#include "base/text.h"

enum {
    /* Each `copy` can double the document, so a short patch could fill the memory. */
    COPIED_BYTES_MAX = 8 * 1024 * 1024,
    VALUE_OVERHEAD_BYTES = 8,
    /* Lookups are linear, so a long patch on a wide document could stall the loop. */
    VISITS_MAX = 64 * 1000 * 1000,
};

struct patcher {
    cJSON *holder; /* an array around the document, so that the root has a parent too */
    size_t copied_bytes;
    size_t visit_count;
    struct error *error;
};

/* Where a pointer leads. */
struct place {
    cJSON *parent;
    cJSON *value;      /* NULL for a new member, or the end of an array */
    struct buffer key; /* the pointer's last token */
    size_t depth;      /* how many containers of the document are around it */
};

struct extent {
    size_t bytes; /* roughly, as JSON */
    size_t depth;
};

static bool refuse(struct patcher *patcher, const char *problem)
{
    return error_set(patcher->error, "invalid_patch", ": %s", problem);
}

static struct extent measure(struct patcher *patcher, const cJSON *value)
{
    struct extent extent = {.bytes = VALUE_OVERHEAD_BYTES};
    patcher->visit_count++;
    if (value->valuestring)
        extent.bytes += strlen(value->valuestring);
    JSON_EACH (child, value) {
        struct extent inner = measure(patcher, child);
        extent.bytes += inner.bytes + (cJSON_IsObject(value) ? strlen(child->string) : 0);
        if (inner.depth > extent.depth)
            extent.depth = inner.depth;
    }
    if (cJSON_IsObject(value) || cJSON_IsArray(value))
        extent.depth++;
    return extent;
}

static bool find_member(struct patcher *patcher, struct place *place)
{
    const char *key = buffer_string(&place->key);
    /* JavaScript clients refuse this key, and our state has to stay the same as theirs. */
    if (text_equal(key, "__proto__"))
        return refuse(patcher, "a pointer must not name __proto__");
    place->value = place->parent->child;
    for (; place->value && strcmp(place->value->string, key) != 0; patcher->visit_count++)
        place->value = place->value->next;
    return true;
}

static bool find_element(struct patcher *patcher, struct place *place)
{
    const char *key = buffer_string(&place->key);
    place->value = NULL;
    if (text_equal(key, "-"))
        return true;
    if (!key[0] || key[strspn(key, "0123456789")] || (key[0] == '0' && key[1]))
        return refuse(patcher, "an array needs an index");
    unsigned long long remaining = strtoull(key, NULL, 10);
    for (place->value = place->parent->child; place->value && remaining; remaining--) {
        place->value = place->value->next;
        patcher->visit_count++;
    }
    return !remaining || refuse(patcher, "the index is past the end of the array");
}

/* `pointer` has been checked. The caller frees the place's key, also after a failure. */
static bool find_place(struct patcher *patcher, const char *pointer, struct place *place)
{
    place->parent = patcher->holder;
    place->value = patcher->holder->child;
    for (place->depth = 0; *pointer; place->depth++) {
        place->parent = place->value;
        bool in_object = cJSON_IsObject(place->parent);
        if (!in_object && !cJSON_IsArray(place->parent))
            return refuse(patcher, "no object or array is there to hold the value");
        pointer = json_pointer_next(pointer, &place->key);
        if (!(in_object ? find_member(patcher, place) : find_element(patcher, place)))
            return false;
    }
    return true;
}

/* Returns NULL if nothing is there. */
static cJSON *find_value(struct patcher *patcher, const char *pointer, cJSON **parent)
{
    struct place place = {0};
    bool found = find_place(patcher, pointer, &place) &&
                 (place.value || refuse(patcher, "no value is there"));
    buffer_free(&place.key);
    if (parent)
        *parent = place.parent;
    return found ? place.value : NULL;
}

/* cJSON_InsertItemInArray() would want an index, and walk the array again. */
static void insert_before(cJSON *array, cJSON *next, cJSON *value)
{
    value->next = next;
    value->prev = next->prev;
    if (next == array->child)
        array->child = value;
    else
        next->prev->next = value;
    next->prev = value;
}

/* Takes `value` over. In an array it goes before the element that is there, unless `replacing`. */
static bool put(struct patcher *patcher, const char *pointer, cJSON *value, bool replacing)
{
    struct place place = {0};
    bool fits = find_place(patcher, pointer, &place) &&
                (place.value || !replacing || refuse(patcher, "no value is there")) &&
                (place.depth + measure(patcher, value).depth <= JSON_DEPTH_MAX ||
                 refuse(patcher, "the result would be nested too deeply"));
    if (!fits)
        json_free(value);
    else if (cJSON_IsObject(place.parent))
        json_set(place.parent, buffer_string(&place.key), value);
    else if (!place.value)
        json_append(place.parent, value);
    else if (replacing || place.parent == patcher->holder)
        cJSON_ReplaceItemViaPointer(place.parent, place.value, value);
    else
        insert_before(place.parent, place.value, value);
    buffer_free(&place.key);
    return fits;
}

/* Returns the value, for the caller to free, or NULL. */
static cJSON *take(struct patcher *patcher, const char *pointer)
{
    cJSON *parent = NULL;
    cJSON *value = find_value(patcher, pointer, &parent);
    if (!value)
        return NULL;
    cJSON_DetachItemViaPointer(parent, value);
    if (parent == patcher->holder)
        json_append(parent, cJSON_CreateNull());
    return value;
}

static bool apply_add(struct patcher *patcher, const char *path, const cJSON *value)
{
    return put(patcher, path, json_copy(value), false);
}

static bool apply_replace(struct patcher *patcher, const char *path, const cJSON *value)
{
    return put(patcher, path, json_copy(value), true);
}

static bool apply_remove(struct patcher *patcher, const char *path, const cJSON *unused)
{
    (void)unused;
    cJSON *value = take(patcher, path);
    bool found = value != NULL;
    json_free(value);
    return found;
}

static bool apply_move(struct patcher *patcher, const char *path, const cJSON *from)
{
    size_t length = strlen(from->valuestring);
    if (text_equal(path, from->valuestring))
        return find_value(patcher, path, NULL) != NULL;
    if (strncmp(path, from->valuestring, length) == 0 && path[length] == '/')
        return refuse(patcher, "a value cannot move into itself");
    cJSON *value = take(patcher, from->valuestring);
    return value && put(patcher, path, value, false);
}

static bool apply_copy(struct patcher *patcher, const char *path, const cJSON *from)
{
    const cJSON *value = find_value(patcher, from->valuestring, NULL);
    if (!value)
        return false;
    patcher->copied_bytes += measure(patcher, value).bytes;
    if (patcher->copied_bytes > COPIED_BYTES_MAX)
        return refuse(patcher, "the patch copies too much");
    return apply_add(patcher, path, value);
}

static bool apply_test(struct patcher *patcher, const char *path, const cJSON *expected)
{
    const cJSON *value = find_value(patcher, path, NULL);
    return value && (json_equal(value, expected) || refuse(patcher, "the value is different"));
}

static const struct operation {
    const char *name;
    struct field operand[2];
    bool (*apply)(struct patcher *patcher, const char *path, const cJSON *operand);
} operations[] = {
    {"add", {{"value", FIELD_ANY, true}}, apply_add},
    {"remove", {{0}}, apply_remove},
    {"replace", {{"value", FIELD_ANY, true}}, apply_replace},
    {"move", {{"from", FIELD_STRING, true}}, apply_move},
    {"copy", {{"from", FIELD_STRING, true}}, apply_copy},
    {"test", {{"value", FIELD_ANY, true}}, apply_test},
};

static const struct operation *find_operation(const char *name)
{
    for (size_t index = 0; index < COUNT_OF(operations); index++) {
        if (text_equal(name, operations[index].name))
            return &operations[index];
    }
    return NULL;
}

bool json_patch_is_operation(const char *name)
{
    return find_operation(name) != NULL;
}

static bool check_pointer(const cJSON *operation, const char *key, struct error *error)
{
    const char *pointer = json_get_string(operation, key);
    bool valid = !pointer[0] || pointer[0] == '/';
    for (const char *tilde = pointer; valid && (tilde = strchr(tilde, '~')); tilde++)
        valid = tilde[1] == '0' || tilde[1] == '1';
    return valid || error_set(error, "invalid_request", ".%s: must be a JSON Pointer", key);
}

bool json_patch_check_operation(const cJSON *operation, struct error *error)
{
    static const struct field fields[] = {
        {"op", FIELD_STRING, true}, {"path", FIELD_STRING, true}, {0}};
    if (!fields_check(operation, fields, error))
        return false;
    const struct operation *kind = find_operation(json_get_string(operation, "op"));
    if (!kind)
        return error_set(error, "invalid_request",
                         ".op: must be add, remove, replace, move, copy or test");
    return fields_check(operation, kind->operand, error) &&
           check_pointer(operation, "path", error) &&
           (!text_equal(kind->operand->name, "from") || check_pointer(operation, "from", error));
}

static bool apply_operation(struct patcher *patcher, const cJSON *operation)
{
    if (!json_patch_check_operation(operation, patcher->error))
        return false;
    if (patcher->visit_count > VISITS_MAX)
        return refuse(patcher, "the patch takes too much work");
    const struct operation *kind = find_operation(json_get_string(operation, "op"));
    const char *path = json_get_string(operation, "path");
    const char *key = kind->operand->name;
    return kind->apply(patcher, path, key ? json_member(operation, key) : NULL) ||
           error_prefix(patcher->error, " (%s %.*s)", kind->name, (int)text_fit(path, 200), path);
}

static bool apply_patch(struct patcher *patcher, const cJSON *patch)
{
    if (!cJSON_IsArray(patch))
        return refuse(patcher, "must be an array");
    size_t index = 0;
    JSON_EACH (operation, patch) {
        if (!apply_operation(patcher, operation))
            return error_prefix(patcher->error, "[%zu]", index);
        index++;
    }
    /* Patches that each copy a little must not add up either. */
    return !patcher->copied_bytes || measure(patcher, patcher->holder).bytes <= COPIED_BYTES_MAX ||
           refuse(patcher, "copying has made the result too large");
}

cJSON *json_patch_apply(const cJSON *document, const cJSON *patch, struct error *error)
{
    struct error cause;
    struct patcher patcher = {.holder = cJSON_CreateArray(), .error = &cause};
    json_append(patcher.holder, document ? json_copy(document) : cJSON_CreateNull());
    cJSON *result = NULL;
    if (apply_patch(&patcher, patch))
        result = take(&patcher, "");
    else
        error_set(error, "invalid_patch", "patch%s", cause.message);
    json_free(patcher.holder);
    return result;
}
