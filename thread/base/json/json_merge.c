#include "base/json/json_merge.h"

#include <stdlib.h>

#include "base/memory.h"
#include "base/table.h"

enum {
    ARRAY_DEPTH_MAX = 4 /* each level prints its elements, so deeper arrays count as one value */
};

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

/* A new element that stands where one of the base's has gone takes its place, unless ids say that
 * they differ. */
static void pair_edited_elements(struct alignment *alignment, int version)
{
    struct list *order = &alignment->orders[version];
    size_t next = 0;
    for (size_t index = 0; index < order->count; index++) {
        struct item *item = order->items[index];
        struct item *gone = list_at(&alignment->orders[IN_BASE], next);
        bool is_new =
            !item->values[IN_BASE] && (version == IN_CURRENT || !item->values[IN_CURRENT]);
        if (is_new && gone && !gone->values[version] && !json_get(gone->values[IN_BASE], "id") &&
            !json_get(item->values[version], "id")) {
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

static bool are_alike(const cJSON *left, const cJSON *right, int array_depth)
{
    return (cJSON_IsObject(left) && cJSON_IsObject(right)) ||
           (cJSON_IsArray(left) && cJSON_IsArray(right) && array_depth < ARRAY_DEPTH_MAX);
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

/* Texts and records that both sides have put in one place may be two things, and merging them would
 * put one's edit on the other. Only an id from the base says that they are one. */
static bool are_rivals(const cJSON *base, const cJSON *current, const cJSON *edited)
{
    return (cJSON_IsString(current) || cJSON_IsObject(current)) && edited &&
           !json_get(base, "id") && !json_equal(current, base) && !json_equal(edited, base) &&
           !json_equal(current, edited);
}

static cJSON *merge(const cJSON *base, const cJSON *current, const cJSON *edited, int array_depth);

static void add_item(cJSON *merged, const struct item *item, int array_depth)
{
    const cJSON *base = item->values[IN_BASE], *current = item->values[IN_CURRENT],
                *edited = item->values[IN_EDITED];
    if (cJSON_IsArray(merged) && are_rivals(base, current, edited)) {
        json_append(merged, json_copy(current));
        json_append(merged, json_copy(edited));
        return;
    }
    cJSON *value = merge(base, current, edited, array_depth + cJSON_IsArray(merged));
    /* Not json_set(): the keys differ, and searching for each would be quadratic. */
    if (value && cJSON_IsObject(merged))
        cJSON_AddItemToObject(merged, (current ? current : edited)->string, value);
    else if (value)
        json_append(merged, value);
}

/* One version gives the order. What only the other has goes in front of what follows it there. */
static void add_items(cJSON *merged, const struct list *leading, const struct list *other,
                      int array_depth)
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
            add_item(merged, earlier, array_depth);
        add_item(merged, item, array_depth);
    }
    LIST_EACH (const struct item, item, &waiting)
        add_item(merged, item, array_depth);
    list_free(&waiting);
}

static cJSON *merge(const cJSON *base, const cJSON *current, const cJSON *edited, int array_depth)
{
    if (!are_alike(current, edited, array_depth)) {
        bool is_edited = edited ? !json_equal(base, edited) : json_equal(base, current);
        return json_copy(is_edited ? edited : current);
    }
    struct alignment alignment;
    align(&alignment, are_alike(base, edited, array_depth) ? base : NULL, current, edited);
    cJSON *merged = cJSON_IsArray(edited) ? cJSON_CreateArray() : cJSON_CreateObject();
    const struct list *orders = alignment.orders;
    if (is_reordered(&orders[IN_EDITED]))
        add_items(merged, &orders[IN_EDITED], &orders[IN_CURRENT], array_depth);
    else
        add_items(merged, &orders[IN_CURRENT], &orders[IN_EDITED], array_depth);
    free_alignment(&alignment);
    return merged;
}

cJSON *json_merge(const cJSON *base, const cJSON *current, const cJSON *edited)
{
    return json_equal(base, current) ? json_copy(edited) : merge(base, current, edited, 0);
}

static size_t measure(const cJSON *base, const cJSON *edited, int array_depth)
{
    if (!are_alike(base, edited, array_depth))
        return !json_equal(base, edited);
    struct alignment alignment;
    align(&alignment, base, NULL, edited);
    size_t distance = cJSON_IsArray(edited) && is_reordered(&alignment.orders[IN_EDITED]);
    LIST_EACH (const struct item, item, &alignment.items)
        distance += measure(item->values[IN_BASE], item->values[IN_EDITED],
                            array_depth + cJSON_IsArray(edited));
    free_alignment(&alignment);
    return distance;
}

size_t json_merge_distance(const cJSON *base, const cJSON *edited)
{
    return measure(base, edited, 0);
}
