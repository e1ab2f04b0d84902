#include "base/json_merge.h"

#include <stdlib.h>

#include "base/memory.h"
#include "base/table.h"

enum {
    IN_BASE,
    IN_CURRENT,
    IN_EDITED,
    VERSION_COUNT,
};

/* One member of an object or element of an array, in each version that has it. */
struct item {
    const cJSON *values[VERSION_COUNT];
    size_t base_index;
    bool is_placed;
    struct list before; /* struct item: those that go in front of it */
};

/* The items of up to three versions of one object or array. */
struct alignment {
    struct list items; /* owned */
    struct list orders[VERSION_COUNT];
    struct table by_key;
};

/* What an item is known by. Equal elements are told apart by their number. */
static char *make_key(const cJSON *parent, const cJSON *value, struct table *counts)
{
    if (cJSON_IsObject(parent))
        return memory_copy_string(value->string);
    const cJSON *id = json_get(value, "id");
    char *printed = json_print(id ? id : value);
    size_t *count = table_get(counts, printed);
    if (!count)
        table_put(counts, printed, count = memory_allocate(sizeof *count));
    char *key = memory_format("%s%zu %s", id ? "#" : "", (*count)++, printed);
    free(printed);
    return key;
}

/* Whether an element without an id is likely to be the other one, edited. */
static bool resembles(const cJSON *left, const cJSON *right)
{
    if (!cJSON_IsObject(left) || !cJSON_IsObject(right))
        return !cJSON_IsObject(left) && !cJSON_IsObject(right);
    if (json_get(left, "id") || json_get(right, "id"))
        return false;
    size_t same_count = 0;
    JSON_EACH (member, left) {
        /* Flags are the same in half of all pairs. */
        same_count +=
            !cJSON_IsBool(member) && json_equal(member, json_member(right, member->string));
    }
    return same_count > 0;
}

/* A new element that stands where one of the base's has gone is that one, edited. */
static void pair_edited_elements(struct alignment *alignment, int version)
{
    struct list *order = &alignment->orders[version];
    size_t next = 0;
    for (size_t index = 0; index < order->count; index++) {
        struct item *item = order->items[index];
        struct item *gone = list_at(&alignment->orders[IN_BASE], next);
        bool is_new =
            !item->values[IN_BASE] && (version == IN_CURRENT || !item->values[IN_CURRENT]);
        if (is_new && gone && !gone->values[version] &&
            resembles(gone->values[IN_BASE], item->values[version])) {
            gone->values[version] = item->values[version];
            item->values[version] = NULL;
            order->items[index] = item = gone;
        }
        if (item->values[IN_BASE])
            next = item->base_index + 1;
    }
}

static void add_version(struct alignment *alignment, int version, const cJSON *parent)
{
    struct table counts = {0};
    JSON_EACH (value, parent) {
        char *key = make_key(parent, value, &counts);
        struct item *item = table_get(&alignment->by_key, key);
        if (!item) {
            item = memory_allocate(sizeof *item);
            item->base_index = alignment->items.count;
            list_append(&alignment->items, item);
            table_put(&alignment->by_key, key, item);
        }
        item->values[version] = value;
        list_append(&alignment->orders[version], item);
        free(key);
    }
    table_free_all(&counts, free);
}

static void align(struct alignment *alignment, const cJSON *base, const cJSON *current,
                  const cJSON *edited)
{
    *alignment = (struct alignment){0};
    add_version(alignment, IN_BASE, base);
    add_version(alignment, IN_CURRENT, current);
    add_version(alignment, IN_EDITED, edited);
    if (cJSON_IsArray(edited)) {
        pair_edited_elements(alignment, IN_EDITED);
        pair_edited_elements(alignment, IN_CURRENT);
    }
}

static void free_alignment(struct alignment *alignment)
{
    LIST_EACH (struct item, item, &alignment->items)
        list_free(&item->before);
    list_free_all(&alignment->items);
    for (int version = 0; version < VERSION_COUNT; version++)
        list_free(&alignment->orders[version]);
    table_free(&alignment->by_key);
}

static bool are_alike(const cJSON *left, const cJSON *right)
{
    return (cJSON_IsObject(left) && cJSON_IsObject(right)) ||
           (cJSON_IsArray(left) && cJSON_IsArray(right));
}

static bool is_reordered(const struct list *order)
{
    size_t next = 0;
    LIST_EACH (const struct item, item, order) {
        if (item->values[IN_BASE] && item->base_index < next)
            return true;
        if (item->values[IN_BASE])
            next = item->base_index + 1;
    }
    return false;
}

static void add_item(cJSON *merged, const struct item *item)
{
    const cJSON *base = item->values[IN_BASE], *current = item->values[IN_CURRENT],
                *edited = item->values[IN_EDITED];
    cJSON *value = json_merge(base, current, edited);
    if (cJSON_IsObject(merged)) {
        /* Not json_set(): the keys differ, and searching for each would be quadratic. */
        if (value)
            cJSON_AddItemToObject(merged, (current ? current : edited)->string, value);
        return;
    }
    /* Two texts in the place of one are more likely two new entries than rival edits. */
    if (cJSON_IsString(current) && !json_equal(current, base) && !json_equal(current, value))
        json_append(merged, json_copy(current));
    if (value)
        json_append(merged, value);
}

/* One version gives the order. What only the other has goes in front of what follows it there. */
static void add_items(cJSON *merged, const struct list *leading, const struct list *other)
{
    struct list waiting = {0};
    LIST_EACH (struct item, item, leading)
        item->is_placed = true;
    LIST_EACH (struct item, item, other) {
        if (item->is_placed) {
            item->before = waiting;
            waiting = (struct list){0};
        } else {
            list_append(&waiting, item);
        }
    }
    LIST_EACH (const struct item, item, leading) {
        LIST_EACH (const struct item, earlier, &item->before)
            add_item(merged, earlier);
        add_item(merged, item);
    }
    LIST_EACH (const struct item, item, &waiting)
        add_item(merged, item);
    list_free(&waiting);
}

cJSON *json_merge(const cJSON *base, const cJSON *current, const cJSON *edited)
{
    if (!are_alike(current, edited)) {
        bool is_edited = edited ? !json_equal(base, edited) : json_equal(base, current);
        return json_copy(is_edited ? edited : current);
    }
    struct alignment alignment;
    align(&alignment, are_alike(base, edited) ? base : NULL, current, edited);
    cJSON *merged = cJSON_IsArray(edited) ? cJSON_CreateArray() : cJSON_CreateObject();
    const struct list *orders = alignment.orders;
    if (is_reordered(&orders[IN_EDITED]))
        add_items(merged, &orders[IN_EDITED], &orders[IN_CURRENT]);
    else
        add_items(merged, &orders[IN_CURRENT], &orders[IN_EDITED]);
    free_alignment(&alignment);
    return merged;
}

size_t json_merge_distance(const cJSON *base, const cJSON *edited)
{
    if (!are_alike(base, edited))
        return !json_equal(base, edited);
    struct alignment alignment;
    align(&alignment, base, NULL, edited);
    size_t distance = cJSON_IsArray(edited) && is_reordered(&alignment.orders[IN_EDITED]);
    LIST_EACH (const struct item, item, &alignment.items)
        distance += json_merge_distance(item->values[IN_BASE], item->values[IN_EDITED]);
    free_alignment(&alignment);
    return distance;
}
