#include "log/segment/index.h"

#include <assert.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "base/memory.h"
#include "base/table.h"
#include "log/segment/object.h"

enum {
    HASH_DIGITS = 12
};

struct index_lookup {
    struct source source;
    struct table hashes; /* a set of those that are sought */
    int64_t offset;
    struct object_read *object;
    index_answered *answered; /* NULL once it is forgotten */
    void *context;
};

static void write_hash(char text[HASH_DIGITS + 1], const char *id)
{
    uint64_t hash = hash_bytes(HASH_START, id, strlen(id));
    snprintf(text, HASH_DIGITS + 1, "%012" PRIx64, hash & 0xffffffffffff);
}

void index_write_entry(struct buffer *entries, const char *id, int64_t offset)
{
    char hash[HASH_DIGITS + 1];
    write_hash(hash, id);
    buffer_format(entries, "%s %" PRId64 "\n", hash, offset);
}

static void search(struct index_lookup *lookup, const char *entries)
{
    char hash[HASH_DIGITS + 1] = "";
    for (const char *end; entries && (end = strchr(entries, '\n')); entries = end + 1) {
        if (end - entries <= HASH_DIGITS)
            continue;
        memcpy(hash, entries, HASH_DIGITS);
        int64_t offset =
            table_get(&lookup->hashes, hash) ? strtoll(entries + HASH_DIGITS, NULL, 10) : 0;
        if (offset && (!lookup->offset || offset < lookup->offset))
            lookup->offset = offset;
    }
}

static void finish(struct index_lookup *lookup, const struct error *error)
{
    if (lookup->answered)
        lookup->answered(lookup->context, lookup->offset, error);
    source_free(&lookup->source);
    table_free(&lookup->hashes);
    free(lookup);
}

static void on_archived(void *context, struct buffer *text, const struct error *error)
{
    struct index_lookup *lookup = context;
    lookup->object = NULL;
    if (text)
        search(lookup, text->data);
    finish(lookup, error);
}

/* It is asked second, so entries that had left Redis by then are known to be in the archive. */
static void on_check(void *context, const redisReply *reply)
{
    struct index_lookup *lookup = context;
    struct error error;
    if (!source_take_check(&lookup->source, reply, &error)) {
        finish(lookup, &error);
    } else if (!lookup->answered || !lookup->source.head.archived_offset) {
        finish(lookup, NULL);
    } else {
        lookup->object = object_read(&lookup->source, OBJECT_IDS, on_archived, lookup);
        if (!lookup->object && !store_unavailable(&error))
            finish(lookup, &error);
    }
}

static void on_fields(void *context, const redisReply *reply)
{
    struct index_lookup *lookup = context;
    bool is_read = lookup->answered && reply && reply->type == REDIS_REPLY_ARRAY;
    for (size_t index = 0; is_read && index < reply->elements; index++)
        search(lookup, reply->element[index]->str);
    if (!is_read || !source_check(&lookup->source, on_check, lookup))
        on_check(lookup, NULL);
}

struct index_lookup *index_find(const struct source *source, const struct list *ids,
                                index_answered *answered, void *context)
{
    assert(ids->count > 0 && ids->count <= INDEX_IDS_MAX);
    struct index_lookup *lookup = memory_allocate(sizeof *lookup);
    struct redis_command command = {0};
    source_copy(&lookup->source, source);
    source_begin(source, &command, "HMGET", KEY_IDS);
    LIST_EACH (const char, id, ids) {
        char hash[HASH_DIGITS + 1];
        write_hash(hash, id);
        if (table_add(&lookup->hashes, hash))
            redis_command_add_bytes(&command, hash, INDEX_FIELD_BYTES);
    }
    if (!source_send(source, &command, on_fields, lookup)) {
        finish(lookup, NULL);
        return NULL;
    }
    lookup->answered = answered;
    lookup->context = context;
    return lookup;
}

void index_forget(struct index_lookup *lookup)
{
    if (!lookup)
        return;
    lookup->answered = NULL;
    if (lookup->object) {
        object_forget(lookup->object);
        finish(lookup, NULL);
    }
}
