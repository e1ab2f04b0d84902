#include "log/search/failing.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "log/keys.h"

struct failing_query {
    size_t slug_length;
    size_t limit;
    failing_answered *answered;
    void *context;
    struct list paths;
    unsigned awaited_count;
    bool is_whole;
};

static cJSON *list_first(struct failing_query *query)
{
    cJSON *paths = cJSON_CreateArray();
    list_sort_strings(&query->paths);
    for (size_t index = 0; index < query->paths.count && index < query->limit; index++)
        json_append(paths, cJSON_CreateString(query->paths.items[index]));
    return paths;
}

static void on_members(void *context, const redisReply *reply)
{
    struct failing_query *query = context;
    query->is_whole &= reply && reply->type == REDIS_REPLY_ARRAY;
    for (size_t index = 0; query->is_whole && index < reply->elements; index++)
        list_append(&query->paths,
                    memory_copy_string(reply->element[index]->str + query->slug_length));
    if (--query->awaited_count)
        return;
    if (query->answered)
        query->answered(query->context, query->is_whole ? list_first(query) : NULL);
    list_free_all(&query->paths);
    free(query);
}

struct failing_query *failing_list(struct store *store, const char *slug, const char *ancestor,
                                   size_t limit, failing_answered *answered, void *context)
{
    struct failing_query *query = memory_allocate(sizeof *query);
    *query = (struct failing_query){strlen(slug), limit, answered, context, .is_whole = true};
    const char *stem = ancestor[1] ? ancestor : "";
    char *from = memory_format("(%s%s/", slug, stem);
    char *to = memory_format("(%s%s0", slug, stem); /* the byte after the slash */
    unsigned part_count = keys_index_part_count(store_address(store));
    for (unsigned partition = 0; query->is_whole && partition < part_count; partition++) {
        struct redis_command command = {0};
        redis_command_add(&command, "ZRANGEBYLEX");
        keys_add_index(&command, store_address(store), partition, "failing", NULL);
        redis_command_add(&command, from);
        redis_command_add(&command, to);
        redis_command_add(&command, "LIMIT");
        redis_command_add_integer(&command, 0);
        redis_command_add_integer(&command, (int64_t)limit);
        query->is_whole = shards_send(store_shards(store), partition, &command, on_members, query);
        query->awaited_count += query->is_whole;
        redis_command_free(&command);
    }
    free(from);
    free(to);
    if (query->awaited_count)
        return query;
    free(query);
    return NULL;
}

void failing_forget(struct failing_query *query)
{
    if (query)
        query->answered = NULL;
}
