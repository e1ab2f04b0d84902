#include "log/keys.h"

#include <stdlib.h>

#include "base/memory.h"
#include "base/text.h"
#include "core/stream/stream_path.h"

static const char unescaped[] = "-._:@";

/* Frees `key`. */
static void add_with_id(struct redis_command *command, struct buffer *key, const char *id)
{
    if (id) {
        buffer_append_byte(key, ':');
        text_percent_encode(key, id, unescaped);
    }
    redis_command_add_bytes(command, key->data, key->length);
    buffer_free(key);
}

void keys_add(struct redis_command *command, unsigned partition, const char *kind, const char *id)
{
    struct buffer key = {0};
    buffer_format(&key, "agui:{%u}:%s", partition, kind);
    add_with_id(command, &key, id);
}

unsigned keys_index_part_count(const struct redis_address *address)
{
    return address->topology == REDIS_CLUSTER ? PARTITION_COUNT : 1;
}

void keys_add_index(struct redis_command *command, const struct redis_address *address,
                    unsigned partition, const char *kind, const char *id)
{
    if (address->topology == REDIS_CLUSTER) {
        keys_add(command, partition, kind, id);
        return;
    }
    struct buffer key = {0};
    buffer_format(&key, "agui:%s", kind);
    add_with_id(command, &key, id);
}

void keys_add_absent(struct redis_command *command, unsigned partition)
{
    keys_add(command, partition, "absent", NULL);
}

void keys_add_thread(struct redis_command *command, const struct redis_address *address,
                     const char *thread_id, const char *owner)
{
    static const char *const own_kinds[] = {"meta",    "head",      "journal", "events", "signals",
                                            "cursors", "forwarded", "objects", "ids"};
    static const char *const shared_kinds[] = {"due",   "threads", "waiting",
                                               "paths", "changes", "resting"};
    unsigned partition = partition_of(thread_id);
    for (size_t index = 0; index < COUNT_OF(own_kinds); index++)
        keys_add(command, partition, own_kinds[index], thread_id);
    for (size_t index = 0; index < COUNT_OF(shared_kinds); index++)
        keys_add_index(command, address, partition, shared_kinds[index], NULL);
    keys_add_index(command, address, partition, "threads", owner);
    keys_add_absent(command, partition);
}

unsigned keys_stream_partition(const char *path)
{
    char *thread_id = stream_path_thread_id(path);
    unsigned partition = partition_of(thread_id ? thread_id : path);
    free(thread_id);
    return partition;
}

void keys_add_stream(struct redis_command *command, const struct redis_address *address,
                     const char *path)
{
    static const char *const shared_kinds[] = {"due", "paths", "changes"};
    char *thread_id = stream_path_thread_id(path);
    const char *id = thread_id ? thread_id : path;
    unsigned partition = partition_of(id);
    keys_add(command, partition, thread_id ? "journal" : "stream", id);
    keys_add(command, partition, thread_id ? "meta" : "streamMeta", id);
    keys_add(command, partition, thread_id ? "cursors" : "streamCursors", id);
    keys_add(command, partition, "streamKeys", path);
    keys_add(command, partition, "deployed", path);
    for (size_t index = 0; index < COUNT_OF(shared_kinds); index++)
        keys_add_index(command, address, partition, shared_kinds[index], NULL);
    keys_add_absent(command, partition);
    free(thread_id);
}

static char *name_channel(const struct redis_address *address, const char *kind, const char *id)
{
    struct buffer channel = {0};
    if (address->topology == REDIS_CLUSTER)
        buffer_format(&channel, "agui:{%u}:%s:", partition_of(id), kind);
    else
        buffer_format(&channel, "agui:%s:%d:", kind, address->database);
    text_percent_encode(&channel, id, unescaped);
    return buffer_take(&channel);
}

char *keys_thread_channel(const struct redis_address *address, const char *thread_id)
{
    return name_channel(address, "thread", thread_id);
}

char *keys_stream_channel(const struct redis_address *address, const char *path)
{
    char *thread_id = stream_path_thread_id(path);
    char *channel =
        name_channel(address, thread_id ? "thread" : "stream", thread_id ? thread_id : path);
    free(thread_id);
    return channel;
}

char *keys_node_channel(const struct redis_address *address, unsigned partition,
                        const char *node_id)
{
    if (address->topology == REDIS_CLUSTER)
        return memory_format("agui:{%u}:node:%s", partition, node_id);
    return memory_format("agui:node:%s", node_id);
}

char *keys_changes_channel(const struct redis_address *address, unsigned partition)
{
    if (address->topology == REDIS_CLUSTER)
        return memory_format("agui:{%u}:changes", partition);
    return memory_format("agui:changes:%d", address->database);
}
