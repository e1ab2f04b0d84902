#include "log/keys.h"

#include <stdlib.h>

#include "base/memory.h"
#include "base/text.h"
#include "core/stream/stream_path.h"

static const char unescaped[] = "-._:@";

/* For a thread, and for a plain stream. */
static const char *const kind_names[KEY_KIND_COUNT][2] = {
    [KEY_META] = {"meta", "streamMeta"},
    [KEY_HEAD] = {"head", NULL},
    [KEY_JOURNAL] = {"journal", "stream"},
    [KEY_EVENTS] = {"events", NULL},
    [KEY_SIGNALS] = {"signals", NULL},
    [KEY_CURSORS] = {"cursors", "streamCursors"},
    [KEY_FORWARDED] = {"forwarded", NULL},
    [KEY_OBJECTS] = {"objects", "streamObjects"},
    [KEY_IDS] = {"ids", NULL},
    [KEY_EVENT_KEYS] = {NULL, "streamKeys"},
    [KEY_DEPLOYED] = {NULL, "deployed"},
};

static const char *const index_names[] = {"due",        "rows",    "list",
                                          "pathBlocks", "changes", "resting"};

static char *encode(const char *id)
{
    struct buffer text = {0};
    text_percent_encode(&text, id, unescaped);
    return buffer_take(&text);
}

/* What a log's keys are named after: a thread's id, or a plain stream's path. */
struct name {
    char *text; /* encoded, and to be freed */
    bool is_plain;
    unsigned partition;
};

static struct name name_of(const char *log_id)
{
    bool is_stream = log_id[0] == KEYS_STREAM_MARK;
    char *thread_id = is_stream ? stream_path_thread_id(log_id + 1) : NULL;
    const char *id = thread_id ? thread_id : log_id + is_stream;
    struct name name = {encode(id), is_stream && !thread_id, partition_of(id)};
    free(thread_id);
    return name;
}

char *keys_stream_id(const char *path)
{
    return memory_format("%c%s", KEYS_STREAM_MARK, path);
}

char *keys_format_name(const char *kind, const char *id)
{
    struct buffer name = {0};
    buffer_format(&name, "%s:", kind);
    text_percent_encode(&name, id, unescaped);
    return buffer_take(&name);
}

unsigned keys_partition(const char *log_id)
{
    if (log_id[0] != KEYS_STREAM_MARK)
        return partition_of(log_id);
    struct name name = name_of(log_id);
    free(name.text);
    return name.partition;
}

/* Each script has eighteen keys, so this avoids printf(). `tag` is negative for none, and
 * `encoded_id` may be NULL. */
static void add_key(struct redis_command *command, int64_t tag, const char *kind,
                    const char *encoded_id)
{
    static struct buffer key;
    buffer_truncate(&key, 0);
    buffer_append_string(&key, tag < 0 ? "agui:" : "agui:{");
    if (tag >= 0) {
        buffer_append_integer(&key, tag);
        buffer_append_string(&key, "}:");
    }
    buffer_append_string(&key, kind);
    if (encoded_id) {
        buffer_append_byte(&key, ':');
        buffer_append_string(&key, encoded_id);
    }
    redis_command_add_bytes(command, key.data, key.length);
}

static void add_with_id(struct redis_command *command, int64_t tag, const char *kind,
                        const char *id)
{
    char *encoded = id ? encode(id) : NULL;
    add_key(command, tag, kind, encoded);
    free(encoded);
}

void keys_add(struct redis_command *command, unsigned partition, const char *kind, const char *id)
{
    add_with_id(command, partition, kind, id);
}

unsigned keys_index_part_count(const struct redis_address *address)
{
    return address->topology == REDIS_CLUSTER ? PARTITION_COUNT : 1;
}

void keys_add_index(struct redis_command *command, const struct redis_address *address,
                    unsigned partition, const char *kind, const char *id)
{
    add_with_id(command, address->topology == REDIS_CLUSTER ? (int64_t)partition : -1, kind, id);
}

void keys_add_absent(struct redis_command *command, unsigned partition)
{
    keys_add(command, partition, "absent", NULL);
}

static void add_own(struct redis_command *command, struct name name, enum key_kind kind)
{
    if (kind_names[kind][name.is_plain])
        add_key(command, name.partition, kind_names[kind][name.is_plain], name.text);
    else
        keys_add_absent(command, name.partition);
}

void keys_add_own(struct redis_command *command, const char *log_id, enum key_kind kind)
{
    struct name name = name_of(log_id);
    add_own(command, name, kind);
    free(name.text);
}

void keys_add_log(struct redis_command *command, const struct redis_address *address,
                  const char *log_id, const char *owner)
{
    struct name name = name_of(log_id);
    redis_command_add_integer(command, KEY_KIND_COUNT + COUNT_OF(index_names) + 1);
    for (enum key_kind kind = 0; kind < KEY_KIND_COUNT; kind++)
        add_own(command, name, kind);
    for (size_t index = 0; index < COUNT_OF(index_names); index++)
        keys_add_index(command, address, name.partition, index_names[index], NULL);
    keys_add_index(command, address, name.partition, "list", owner);
    free(name.text);
}

char *keys_log_channel(const struct redis_address *address, const char *log_id)
{
    struct name name = name_of(log_id);
    const char *kind = name.is_plain ? "stream" : "thread";
    struct buffer channel = {0};
    if (address->topology == REDIS_CLUSTER)
        buffer_format(&channel, "agui:{%u}:%s:", name.partition, kind);
    else
        buffer_format(&channel, "agui:%s:%d:", kind, address->database);
    buffer_append_string(&channel, name.text);
    free(name.text);
    return buffer_take(&channel);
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
