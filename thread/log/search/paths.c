#include "log/search/paths.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

enum {
    CHANGES_PER_QUERY_MAX = 1024,
    CLUSTER_CHANGES_PER_PART_MAX = 64,
    BLOCKS_PER_QUERY_MAX = 64,
    CLUSTER_BLOCKS_PER_PART_MAX = 8,
};

struct partition_read {
    struct paths_query *query;
    unsigned partition;
};

struct paths_query {
    struct paths_cursor *cursor; /* NULL for a list */
    size_t limit;                /* of the members that each part gives */
    size_t page_length;          /* of a list */
    char *from, *to;             /* a list has the paths between these */
    struct list paths;
    unsigned awaited_count;
    bool has_more;
    bool is_whole;
    paths_answered *answered;
    void *context;
    struct partition_read questions[PARTITION_COUNT];
};

static void discard(struct paths_query *query)
{
    list_free_all(&query->paths);
    free(query->from);
    free(query->to);
    free(query);
}

static void finish(struct paths_query *query)
{
    struct list page = query->paths;
    list_sort_strings(&page);
    while (!query->cursor && page.count &&
           (page.count > query->page_length || strcmp(list_last(&page), query->to) >= 0))
        page.count--;
    if (query->answered)
        query->answered(query->context, &page, query->has_more, query->is_whole);
    discard(query);
}

static void take_changes(const struct partition_read *read, const redisReply *reply)
{
    struct paths_query *query = read->query;
    for (size_t index = 0; index < reply->elements; index += 2) {
        list_append(&query->paths, memory_copy_string(reply->element[index]->str));
        query->cursor->scores[read->partition] =
            (int64_t)strtod(reply->element[index + 1]->str, NULL);
    }
    query->has_more |= reply->elements == query->limit * 2;
}

/* Each line of a block is a path, the greatest first. See indexes.lua. */
static void take_blocks(struct paths_query *query, const redisReply *reply)
{
    for (size_t index = 0; index < reply->elements; index++) {
        for (const char *line = reply->element[index]->str; *line; line += *line == '\n') {
            size_t length = strcspn(line, "\n");
            char *path = memory_format("%.*s", (int)length, line);
            line += length;
            if (strcmp(path, query->from) > 0 && strcmp(path, query->to) < 0)
                list_append(&query->paths, path);
            else
                free(path);
        }
    }
    query->has_more |= query->paths.count > query->page_length;

    /* The page ends where a part has more that it did not give. A space sorts before any byte of a
     * path. */
    const char *last =
        reply->elements == query->limit ? reply->element[query->limit - 1]->str : NULL;
    if (last && strcmp(last, query->to) < 0) {
        free(query->to);
        query->to = memory_format("%.*s ", (int)strcspn(last, "\n"), last);
        query->has_more = true;
    }
}

static void on_reply(void *context, const redisReply *reply)
{
    const struct partition_read *read = context;
    struct paths_query *query = read->query;
    query->is_whole &= reply && reply->type == REDIS_REPLY_ARRAY;
    if (reply && query->answered && query->cursor)
        take_changes(read, reply);
    else if (reply && query->answered)
        take_blocks(query, reply);
    if (--query->awaited_count == 0)
        finish(query);
}

static void ask(struct paths_query *query, struct store *store, unsigned partition,
                const char *from, const char *to, bool is_reversed)
{
    struct redis_command command = {0};
    redis_command_add(&command, is_reversed     ? "ZRANGE"
                                : query->cursor ? "ZRANGEBYSCORE"
                                                : "ZRANGEBYLEX");
    keys_add_index(&command, store_address(store), partition,
                   query->cursor ? "changes" : "pathBlocks", NULL);
    redis_command_add(&command, from);
    redis_command_add(&command, to);
    if (is_reversed) {
        redis_command_add(&command, "BYSCORE");
        redis_command_add(&command, "REV");
    }
    if (query->cursor)
        redis_command_add(&command, "WITHSCORES");
    redis_command_add(&command, "LIMIT");
    redis_command_add_integer(&command, 0);
    redis_command_add_integer(&command, (int64_t)query->limit);
    query->questions[partition] = (struct partition_read){query, partition};
    bool sent = shards_send(store_shards(store), partition, &command, on_reply,
                            &query->questions[partition]);
    query->awaited_count += sent;
    query->is_whole &= sent;
    redis_command_free(&command);
}

static struct paths_query *create(struct paths_cursor *cursor, size_t limit,
                                  paths_answered *answered, void *context)
{
    struct paths_query *query = memory_allocate(sizeof *query);
    *query = (struct paths_query){cursor, limit, .is_whole = true, .answered = answered,
                                  .context = context};
    return query;
}

static struct paths_query *keep_if_asked(struct paths_query *query)
{
    if (query->awaited_count)
        return query;
    discard(query);
    return NULL;
}

struct paths_query *paths_list(struct store *store, const char *ancestor, const char *after,
                               size_t limit, paths_answered *answered, void *context)
{
    unsigned part_count = keys_index_part_count(store_address(store));
    struct paths_query *query =
        create(NULL, part_count > 1 ? CLUSTER_BLOCKS_PER_PART_MAX : BLOCKS_PER_QUERY_MAX, answered,
               context);
    query->page_length = limit;
    const char *stem = ancestor[1] ? ancestor : "";
    query->from = memory_format("%s/", stem);
    query->to = memory_format("%s0", stem); /* the byte after the slash */
    if (after && strcmp(after, query->from) > 0) {
        free(query->from);
        /* A tilde sorts after every byte of an encoded path. */
        query->from = memory_format("%s%s", after, after[strlen(after) - 1] == '/' ? "~" : "");
    }
    /* The space passes over a block that starts with `from`. The last block may start beyond `to`.
     */
    char *start = memory_format("(%s ", query->from);
    for (unsigned partition = 0; partition < part_count; partition++)
        ask(query, store, partition, start, "+", false);
    free(start);
    return keep_if_asked(query);
}

struct paths_query *paths_changed(struct store *store, struct paths_cursor *cursor,
                                  paths_answered *answered, void *context)
{
    unsigned part_count = keys_index_part_count(store_address(store));
    size_t limit = part_count > 1 ? CLUSTER_CHANGES_PER_PART_MAX : CHANGES_PER_QUERY_MAX;
    struct paths_query *query = create(cursor, limit, answered, context);
    for (unsigned partition = 0; partition < part_count; partition++) {
        char *from = memory_format("(%" PRId64, cursor->scores[partition]);
        ask(query, store, partition, from, "+inf", false);
        free(from);
    }
    return keep_if_asked(query);
}

struct paths_query *paths_skip_changes(struct store *store, struct paths_cursor *cursor,
                                       paths_answered *answered, void *context)
{
    struct paths_query *query = create(cursor, 1, answered, context);
    for (unsigned partition = 0; partition < keys_index_part_count(store_address(store));
         partition++)
        ask(query, store, partition, "+inf", "-inf", true);
    return keep_if_asked(query);
}

void paths_forget(struct paths_query *query)
{
    if (query)
        query->answered = NULL;
}
