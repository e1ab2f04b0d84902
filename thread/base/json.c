#include "base/json.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/table.h"

static void *allocate(size_t size)
{
    return memory_require(malloc(size));
}

void json_initialize(void)
{
    cJSON_InitHooks(&(cJSON_Hooks){.malloc_fn = allocate, .free_fn = free});
}

const cJSON *json_member(const cJSON *object, const char *key)
{
    if (!key || !cJSON_IsObject(object))
        return NULL;
    /* Most keys differ in their first byte, which saves cJSON's call to strcmp() for each. */
    JSON_EACH (member, object) {
        if (member->string[0] == key[0] && strcmp(member->string, key) == 0)
            return member;
    }
    return NULL;
}

const cJSON *json_get(const cJSON *object, const char *key)
{
    const cJSON *value = json_member(object, key);
    return cJSON_IsNull(value) ? NULL : value;
}

const char *json_get_string(const cJSON *object, const char *key)
{
    const cJSON *value = json_member(object, key);
    return value && cJSON_IsString(value) ? value->valuestring : NULL;
}

int64_t json_get_integer(const cJSON *object, const char *key, int64_t fallback)
{
    const double exact_max = 9007199254740992.0;
    const cJSON *value = json_member(object, key);
    if (!value || !cJSON_IsNumber(value))
        return fallback;
    double number = value->valuedouble;
    bool whole = number >= -exact_max && number <= exact_max && number == (double)(int64_t)number;
    return whole ? (int64_t)number : fallback;
}

bool json_get_boolean(const cJSON *object, const char *key, bool fallback)
{
    const cJSON *value = json_member(object, key);
    return cJSON_IsBool(value) ? cJSON_IsTrue(value) : fallback;
}

const cJSON *json_first(const cJSON *parent)
{
    return parent ? parent->child : NULL;
}

void json_set(cJSON *object, const char *key, cJSON *value)
{
    if (!value)
        return;
    if (json_member(object, key))
        cJSON_ReplaceItemInObjectCaseSensitive(object, key, value);
    else
        cJSON_AddItemToObject(object, key, value);
}

void json_set_copy(cJSON *object, const char *key, const cJSON *value)
{
    json_set(object, key, json_copy(value));
}

void json_set_string(cJSON *object, const char *key, const char *text)
{
    json_set(object, key, text ? cJSON_CreateString(text) : NULL);
}

void json_set_integer(cJSON *object, const char *key, int64_t value)
{
    json_set(object, key, cJSON_CreateNumber((double)value));
}

void json_set_boolean(cJSON *object, const char *key, bool value)
{
    json_set(object, key, cJSON_CreateBool(value));
}

void json_remove(cJSON *object, const char *key)
{
    cJSON_DeleteItemFromObjectCaseSensitive(object, key);
}

void json_append(cJSON *array, cJSON *value)
{
    cJSON_AddItemToArray(array, value);
}

cJSON *json_copy(const cJSON *value)
{
    return value ? cJSON_Duplicate(value, true) : NULL;
}

void json_free(cJSON *value)
{
    cJSON_Delete(value);
}

void json_replace(cJSON **slot, const cJSON *value)
{
    cJSON *copy = json_copy(value);
    json_free(*slot);
    *slot = copy;
}

static bool arrays_equal(const cJSON *left, const cJSON *right)
{
    for (left = left->child, right = right->child; left && right;
         left = left->next, right = right->next)
        if (!json_equal(left, right))
            return false;
    return left == right;
}

/* cJSON_Compare() takes quadratic time in an object's width and exponential time in its depth. */
static bool objects_equal(const cJSON *left, const cJSON *right)
{
    struct table members = {0};
    for (cJSON *member = right->child; member; member = member->next)
        table_put(&members, member->string, member);
    bool equal = members.count == (size_t)cJSON_GetArraySize(left);
    for (const cJSON *member = left->child; equal && member; member = member->next)
        equal = json_equal(member, table_get(&members, member->string));
    table_free(&members);
    return equal;
}

bool json_equal(const cJSON *left, const cJSON *right)
{
    if (!left || !right)
        return left == right;
    if ((left->type & 0xFF) != (right->type & 0xFF))
        return false;
    if (cJSON_IsNumber(left))
        return left->valuedouble == right->valuedouble;
    if (cJSON_IsString(left))
        return strcmp(left->valuestring, right->valuestring) == 0;
    if (cJSON_IsArray(left))
        return arrays_equal(left, right);
    return !cJSON_IsObject(left) || objects_equal(left, right);
}

bool json_is_empty(const cJSON *value)
{
    if (!value || cJSON_IsNull(value))
        return true;
    return (cJSON_IsObject(value) || cJSON_IsArray(value)) && !value->child;
}

char *json_print_bare(const cJSON *value)
{
    return cJSON_IsString(value) ? memory_copy_string(value->valuestring) : json_print(value);
}
