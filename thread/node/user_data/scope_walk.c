#include "node/user_data/scope_walk.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/timestamp.h"
#include "log/search/catalog.h"
#include "redis/partition.h"

enum {
    PAGE_LENGTH = 256
};

struct scope_walk {
    struct node *node;
    const struct scope *scope;
    char until[TIMESTAMP_BYTES];
    void (*has_read)(void *context);
    void *context;

    struct catalog_request *request;
    cJSON *page; /* the last that was read, less the rows that have been looked at; or NULL */
    struct table epochs;
    bool has_found; /* since it last began */
    bool has_failed;
};

struct scope_walk *scope_walk_create(struct node *node, const struct scope *scope, int64_t until_ms,
                                     void (*has_read)(void *context), void *context)
{
    struct scope_walk *walk = memory_allocate(sizeof *walk);
    *walk = (struct scope_walk){node, scope, .has_read = has_read, .context = context};
    timestamp_format(walk->until, until_ms + SCOPE_WALK_SKEW_MS);
    return walk;
}

void scope_walk_free(struct scope_walk *walk)
{
    if (!walk)
        return;
    catalog_forget(walk->request);
    json_free(walk->page);
    table_free(&walk->epochs);
    free(walk);
}

static void on_page(void *context, cJSON *page)
{
    struct scope_walk *walk = context;
    walk->request = NULL;
    walk->has_failed = !page;
    json_free(walk->page);
    walk->page = page;
    walk->has_read(walk->context);
}

static cJSON *take_new_row(struct scope_walk *walk)
{
    cJSON *rows = (cJSON *)json_get(walk->page, "threads");
    for (cJSON *row; (row = json_detach(rows, (cJSON *)json_first(rows))); json_free(row)) {
        const char *created_at = json_get_string(row, "createdAt");
        if (json_get_string(row, "id") && (!created_at || strcmp(created_at, walk->until) <= 0) &&
            table_add(&walk->epochs, json_get_string(row, "epoch")))
            return row;
    }
    return NULL;
}

enum scope_walk_status scope_walk_next(struct scope_walk *walk, cJSON **row)
{
    if (walk->has_failed)
        return SCOPE_WALK_FAILED;
    if (walk->request)
        return SCOPE_WALK_READING;
    if ((*row = take_new_row(walk))) {
        walk->has_found = true;
        return SCOPE_WALK_ROW;
    }
    const char *cursor = json_get_string(walk->page, "nextCursor");
    if (walk->page && !cursor && !walk->has_found)
        return SCOPE_WALK_OVER;
    walk->has_found &= cursor != NULL;
    struct catalog_query query = {
        {*walk->scope, .includes_archived = true, .includes_sidebars = true},
        cursor,
        PAGE_LENGTH,
        true};
    /* The lists of a partition that is yet to be converted would read as empty. */
    if (node_count_ready_partitions(walk->node) == PARTITION_COUNT)
        walk->request = catalog_read(walk->node->store, &query, on_page, walk);
    walk->has_failed = !walk->request;
    return walk->request ? SCOPE_WALK_READING : SCOPE_WALK_FAILED;
}
