#include "log/segment/packer.h"

#include <stdlib.h>

#include "base/memory.h"
#include "core/need.h"
#include "log/segment/blob.h"
#include "log/segment/index.h"
#include "log/segment/object.h"

enum {
    SEGMENT_BYTES_MAX = 512 * 1024 /* unless one record is larger */
};

/* Takes `name` over. */
static void add_object(struct packer *packer, char *name, const char *text, size_t length)
{
    struct packed_object *object = memory_allocate(sizeof *object);
    object->name = name;
    object_compress(&object->bytes, text, length);
    list_append(&packer->objects, object);
}

static void on_blob(void *context, const char *hash, const char *bytes, size_t length)
{
    struct packer *packer = context;
    if (manifest_add_blob(&packer->manifest, hash, packer->offset))
        add_object(packer, memory_format(OBJECT_BLOB "-%s", hash), bytes, length);
}

/* Returns the size of the JSON without its blobs. */
static int64_t add_json(struct packer *packer, const char *kind, const char *json, size_t length)
{
    struct buffer outline = {0};
    blob_extract(&outline, json, length, on_blob, packer);
    add_object(packer, object_name(kind, packer->offset), buffer_string(&outline), outline.length);
    int64_t size_bytes = (int64_t)outline.length;
    buffer_free(&outline);
    return size_bytes;
}

static void free_checkpoint(struct checkpoint *checkpoint)
{
    buffer_free(&checkpoint->json);
    buffer_free(&checkpoint->shared_state);
    free(checkpoint);
}

static void add_checkpoint(struct packer *packer, struct checkpoint *checkpoint)
{
    const struct buffer *json = &checkpoint->json, *state = &checkpoint->shared_state;
    packer->checkpoint_offset = packer->offset;
    packer->uncovered_bytes = 0;
    packer->checkpoint_bytes = add_json(packer, OBJECT_CHECKPOINT, json->data, json->length);
    if (state->length)
        packer->checkpoint_bytes += add_json(packer, OBJECT_STATE, state->data, state->length);
    offsets_append(&packer->manifest.checkpoints, packer->offset);
    free_checkpoint(checkpoint);
}

static void add_ids(struct packer *packer, const struct record *record, struct table *seen)
{
    struct list ids = {0};
    need_list_record_ids(record, &ids);
    LIST_EACH (const char, id, &ids) {
        if (table_add(seen, id))
            index_write_entry(&packer->index_entries, id, packer->offset);
    }
    list_free(&ids);
}

bool packer_add(struct packer *packer, const char *lines)
{
    struct table seen = {0};
    const char *start = lines;
    for (struct entry entry; *lines && entry_parse(&entry, &lines); json_free(entry.json)) {
        packer->offset = entry.position.offset;
        add_ids(packer, &entry.record, &seen);
        const struct checkpoint *next = list_at(&packer->checkpoints, 0);
        bool has_checkpoint = next && next->offset == packer->offset;
        if (*lines && !has_checkpoint && lines - start < SEGMENT_BYTES_MAX)
            continue;
        add_json(packer, OBJECT_SEGMENT, start, (size_t)(lines - start));
        offsets_append(&packer->manifest.segments, packer->offset);
        packer->uncovered_bytes += lines - start;
        start = lines;
        if (has_checkpoint)
            add_checkpoint(packer, list_remove_at(&packer->checkpoints, 0));
    }
    table_free(&seen);

    struct buffer text = {0};
    manifest_write(&text, &packer->manifest);
    add_object(packer, memory_copy_string(OBJECT_MANIFEST), text.data, text.length);
    buffer_free(&text);
    return !*lines;
}

void packed_object_free(struct packed_object *object)
{
    free(object->name);
    buffer_free(&object->bytes);
    free(object);
}

void checkpoint_list_free(struct list *checkpoints)
{
    LIST_EACH (struct checkpoint, checkpoint, checkpoints)
        free_checkpoint(checkpoint);
    list_free(checkpoints);
}

void packer_free(struct packer *packer)
{
    manifest_free(&packer->manifest);
    checkpoint_list_free(&packer->checkpoints);
    LIST_EACH (struct packed_object, object, &packer->objects)
        packed_object_free(object);
    list_free(&packer->objects);
    buffer_free(&packer->index_entries);
}
