#include "store/keys.h"

#include <stdint.h>

#include "base/memory.h"
#include "base/text.h"

static const char unescaped[] = "-._:@";

/* FNV-1a, with all four bytes folded into one. */
static unsigned partition_of(const char *thread_id)
{
    uint32_t hash = 0x811c9dc5;
    for (const char *byte = thread_id; *byte; byte++)
        hash = (hash ^ (unsigned char)*byte) * 0x01000193;
    hash ^= hash >> 16;
    return (hash ^ hash >> 8) % KEYS_PARTITION_COUNT;
}

void keys_add_thread(struct redis_command *command, const char *thread_id)
{
    static const char *const kinds[] = {"meta", "journal", "events", "signals"};
    unsigned partition = partition_of(thread_id);
    struct buffer key = {0};
    for (size_t index = 0; index < COUNT_OF(kinds); index++) {
        buffer_truncate(&key, 0);
        buffer_format(&key, "agui:{%u}:%s:", partition, kinds[index]);
        text_percent_encode(&key, thread_id, unescaped);
        redis_command_add_bytes(command, key.data, key.length);
    }
    buffer_free(&key);
    keys_add_partition(command, partition, "due");
    keys_add_partition(command, partition, "threads");
}

void keys_add_partition(struct redis_command *command, unsigned partition, const char *kind)
{
    struct buffer key = {0};
    buffer_format(&key, "agui:{%u}:%s", partition, kind);
    redis_command_add_bytes(command, key.data, key.length);
    buffer_free(&key);
}

char *keys_thread_channel(int database, const char *thread_id)
{
    struct buffer channel = {0};
    buffer_format(&channel, "agui:thread:%d:", database);
    text_percent_encode(&channel, thread_id, unescaped);
    return buffer_take(&channel);
}

char *keys_node_channel(const char *node_id)
{
    return memory_format("agui:node:%s", node_id);
}
