#include "schema/schema_reference.h"

#include <stdlib.h>
#include <string.h>

#include "base/json/json_pointer.h"
#include "base/text.h"
#include "schema/schema.h"

static const cJSON *find_child(struct schema_walk *walk, const cJSON *parent, const char *token)
{
    if (!cJSON_IsArray(parent) || !*token || token[strspn(token, "0123456789")])
        return schema_walk_find(walk, parent, token);
    const cJSON *item = parent->child;
    for (size_t left = strtoul(token, NULL, 10); item && left; left--, walk->steps++)
        item = item->next;
    return item;
}

static const cJSON *follow_pointer(struct schema_walk *walk, const char *pointer)
{
    const cJSON *value = walk->schema->document;
    while (value && *pointer) {
        struct buffer token = {0};
        pointer = json_pointer_next(pointer, &token);
        value = find_child(walk, value, buffer_string(&token));
        buffer_free(&token);
    }
    return value;
}

/* Returns what follows the #, or NULL if the reference names another document. */
static const char *local_fragment(struct schema_walk *walk, const char *reference)
{
    const char *id = cJSON_GetStringValue(schema_walk_find(walk, walk->schema->document, "$id"));
    size_t length = strcspn(reference, "#");
    bool own = id && strncmp(id, reference, length) == 0 && (!id[length] || id[length] == '#');
    return length == 0 || own ? reference + length + (reference[length] == '#') : NULL;
}

const cJSON *schema_reference_find(struct schema_walk *walk, const struct table *anchors,
                                   const char *reference)
{
    struct schema_place place = {.key = reference};
    const char *fragment = local_fragment(walk, reference);
    struct buffer decoded = {0};
    const cJSON *target = NULL;
    if (fragment && text_percent_decode(&decoded, fragment, strlen(fragment))) {
        const char *name = buffer_string(&decoded);
        target = *name && *name != '/' ? table_get(anchors, name) : follow_pointer(walk, name);
    }
    buffer_free(&decoded);

    if (!fragment)
        schema_walk_fail(walk, &place, "a $ref to another document is not supported");
    else if (!target)
        schema_walk_fail(walk, &place, "this $ref leads nowhere");
    return schema_walk_spend(walk, &place, 1) ? target : NULL;
}

const cJSON *schema_follow(const cJSON *document, const char *reference, struct error *error)
{
    struct schema whole = {.document = (cJSON *)document};
    struct schema_walk walk = {.schema = &whole, .error = error, .code = "invalid_schema"};
    return schema_reference_find(&walk, &(struct table){0}, reference);
}
