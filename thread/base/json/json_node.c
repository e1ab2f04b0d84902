/* Makes, links and frees values. One that is parsed or copied is a single allocation with its key
 * and text, except that a long text, such as a photo, is shared by all values that have it. */
#include "base/json/json_node.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/table.h"
#include "base/text.h"

enum {
    TYPE_MASK = 0xFF,
    /* cJSON leaves these bits of `type` alone. With the last two, a value has an attachment. */
    IS_IN_SLAB = 1 << 10,
    HAS_INLINE_TEXT = 1 << 11,
    HAS_SHARED_TEXT = 1 << 12,
    HAS_INDEX = 1 << 13,
};

/* Only a number has a use for `valuedouble`, so the others keep a pointer there. */
static void attach(cJSON *value, int flag, void *attachment)
{
    value->type |= flag;
    memcpy(&value->valuedouble, &attachment, sizeof attachment);
}

static void *attachment_of(const cJSON *value, int flag)
{
    void *attachment = NULL;
    if (value->type & flag)
        memcpy(&attachment, &value->valuedouble, sizeof attachment);
    return attachment;
}

struct shared_buffer *json_node_shared_text(const cJSON *value)
{
    return attachment_of(value, HAS_SHARED_TEXT);
}

static cJSON *share(cJSON *value, struct shared_buffer *text)
{
    attach(value, HAS_SHARED_TEXT, text);
    value->valuestring = (char *)shared_buffer_data(text);
    return value;
}

static char *place(char *room, struct json_span span)
{
    room[span.length] = '\0';
    return span.start ? memcpy(room, span.start, span.length) : NULL;
}

static cJSON *allocate(struct json_slabs *slabs, int type, struct json_span key,
                       struct json_span text)
{
    size_t size = sizeof(cJSON) + key.length + 1 + text.length + 1;
    cJSON *value = json_slabs_allocate(slabs, size);
    if (value)
        type |= IS_IN_SLAB;
    else
        value = memory_require(malloc(size));
    char *room = (char *)(value + 1);
    *value = (cJSON){.type = type | cJSON_StringIsConst | HAS_INLINE_TEXT,
                     .string = place(room, key),
                     .valuestring = place(room + key.length + 1, text)};
    return value;
}

cJSON *json_node_create(struct json_slabs *slabs, int type, struct json_span key,
                        struct json_span text)
{
    if (type != cJSON_String || text.length < SHARED_BUFFER_LARGE_BYTES ||
        (!text.is_plain &&
         text_skip_plain(text.start, text.start + text.length) != text.start + text.length))
        return allocate(slabs, type, key, text);
    return share(allocate(slabs, type, key, (struct json_span){0}),
                 shared_buffer_copy(text.start, text.length));
}

static struct json_span span_of(const char *text)
{
    return (struct json_span){text, .length = text ? strlen(text) : 0};
}

static cJSON *copy_tree(struct json_slabs *slabs, const cJSON *value)
{
    struct shared_buffer *text = json_node_shared_text(value);
    cJSON *copy = json_node_create(slabs, value->type & TYPE_MASK, span_of(value->string),
                                   span_of(text ? NULL : value->valuestring));
    if (text)
        return share(copy, shared_buffer_retain(text));
    if (cJSON_IsNumber(value))
        cJSON_SetNumberHelper(copy, value->valuedouble);
    for (const cJSON *child = value->child; child; child = child->next)
        cJSON_AddItemToArray(copy, copy_tree(slabs, child));
    return copy;
}

cJSON *json_copy(const cJSON *value)
{
    if (!value)
        return NULL;
    struct json_slabs slabs = {0};
    cJSON *copy = copy_tree(&slabs, value);
    json_slabs_end(&slabs);
    return copy;
}

cJSON *json_borrow(const cJSON *value)
{
    if (!value)
        return NULL;
    cJSON *reference = memory_require(malloc(sizeof *reference));
    *reference = *value;
    reference->next = reference->prev = NULL;
    reference->type |= cJSON_IsReference | cJSON_StringIsConst;
    return reference;
}

static void free_content(cJSON *value)
{
    for (cJSON *child = value->child, *next; child; child = next) {
        next = child->next;
        json_free(child);
    }
    struct table *index = attachment_of(value, HAS_INDEX);
    if (index) {
        table_free(index);
        free(index);
    }
    if (value->type & HAS_SHARED_TEXT)
        shared_buffer_release(json_node_shared_text(value));
    else if (!(value->type & HAS_INLINE_TEXT))
        free(value->valuestring);
}

void json_free(cJSON *value)
{
    if (!value)
        return;
    if (!(value->type & cJSON_IsReference))
        free_content(value);
    if (!(value->type & cJSON_StringIsConst))
        free(value->string);
    /* A reference has the bits of what it refers to. */
    if ((value->type & (IS_IN_SLAB | cJSON_IsReference)) == IS_IN_SLAB)
        json_slabs_release(value);
    else
        free(value);
}

void json_set_key(cJSON *value, const char *key)
{
    if (value->type & cJSON_StringIsConst)
        value->string = NULL;
    value->type &= ~cJSON_StringIsConst;
    memory_replace_string(&value->string, key);
}

/* An index has the first members of its object, and lacks only some that were appended. */
static bool is_indexed(const struct table *index, const cJSON *member)
{
    return index && table_get(index, member->string) == member;
}

cJSON *json_find_indexed(cJSON *object, const char *key)
{
    if (!(object->type & HAS_INDEX))
        attach(object, HAS_INDEX, memory_allocate(sizeof(struct table)));
    struct table *index = attachment_of(object, HAS_INDEX);
    for (cJSON *member = object->child ? object->child->prev : NULL;
         member && !is_indexed(index, member);
         member = member == object->child ? NULL : member->prev)
        table_put(index, member->string, member);
    return table_get(index, key);
}

void json_insert(cJSON *parent, cJSON *next, cJSON *value)
{
    if (!next) {
        cJSON_AddItemToArray(parent, value);
        return;
    }
    struct table *index = attachment_of(parent, HAS_INDEX);
    if (is_indexed(index, next))
        table_put(index, value->string, value);
    value->next = next;
    value->prev = next->prev;
    *(next == parent->child ? &parent->child : &next->prev->next) = value;
    next->prev = value;
}

cJSON *json_detach(cJSON *parent, cJSON *value)
{
    if (!value)
        return NULL;
    struct table *index = attachment_of(parent, HAS_INDEX);
    if (is_indexed(index, value))
        table_remove(index, value->string);
    /* The first value's `prev` is the last. */
    (value->next ? value->next : parent->child)->prev = value->prev;
    *(value == parent->child ? &parent->child : &value->prev->next) = value->next;
    value->next = value->prev = NULL;
    return value;
}
