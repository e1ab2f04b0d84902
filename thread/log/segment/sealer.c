#include "log/segment/sealer.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/system/work.h"
#include "log/reader.h"
#include "log/segment/index.h"
#include "log/segment/object.h"

enum {
    ROUND_BYTES = 2 * 1024 * 1024,
    PUT_BYTES = 256 * 1024, /* smaller objects share a script call */
};

struct sealer {
    struct source source;
    char *token;
    sealer_finished *finished; /* NULL once it is forgotten */
    void *context;
    struct reader *reader;
    struct packer packer;

    struct buffer lines; /* of this round */
    int64_t round_bytes;
    bool is_packed;
    size_t indexed_bytes; /* of the packer's entries */
    int64_t put_count;

    /* It waits for one of these at a time, or for the reader. */
    struct object_read *manifest;
    struct store_request *request;
    bool is_packing;
};

static void finish(struct sealer *sealer, const struct error *error)
{
    if (sealer->finished)
        sealer->finished(sealer->context, error ? NULL : &sealer->source.head, error);
    reader_close(sealer->reader);
    object_forget(sealer->manifest);
    store_forget(sealer->request);
    packer_free(&sealer->packer);
    buffer_free(&sealer->lines);
    source_free(&sealer->source);
    free(sealer->token);
    free(sealer);
}

static void read_on(struct sealer *sealer)
{
    struct error error;
    if (!reader_next(sealer->reader, &error))
        finish(sealer, &error);
}

static void on_sealed(void *context, const struct store_reply *reply)
{
    struct sealer *sealer = context;
    struct error error;
    sealer->request = NULL;
    if (!store_check(reply, &error)) {
        finish(sealer, &error);
        return;
    }
    log_head_free(&sealer->source.head);
    log_head_copy(&sealer->source.head, &reply->head);
    if (reader_is_done(sealer->reader))
        finish(sealer, NULL);
    else
        read_on(sealer);
}

static void add_objects(struct sealer *sealer, struct redis_command *arguments)
{
    struct list *objects = &sealer->packer.objects;
    redis_command_add(arguments, "objects");
    while (objects->count && arguments->encoded.length < PUT_BYTES) {
        struct packed_object *object = list_remove_at(objects, 0);
        char *field = object_field(&sealer->source, object->name);
        redis_command_add(arguments, field);
        redis_command_add_bytes(arguments, object->bytes.data, object->bytes.length);
        free(field);
        packed_object_free(object);
    }
}

static void add_index_entries(struct sealer *sealer, struct redis_command *arguments)
{
    const struct buffer *entries = &sealer->packer.index_entries;
    redis_command_add(arguments, "ids");
    for (int count = 0; count < INDEX_IDS_MAX && sealer->indexed_bytes < entries->length; count++) {
        const char *entry = entries->data + sealer->indexed_bytes;
        size_t length = strcspn(entry, "\n") + 1;
        redis_command_add_bytes(arguments, entry, INDEX_FIELD_BYTES);
        redis_command_add_bytes(arguments, entry, length);
        sealer->indexed_bytes += length;
    }
}

static void add_cut(const struct sealer *sealer, struct redis_command *arguments)
{
    redis_command_add_integer(arguments, sealer->packer.offset);
    redis_command_add_integer(arguments, sealer->round_bytes);
    redis_command_add_integer(arguments, sealer->packer.checkpoint_offset);
    redis_command_add_integer(arguments, sealer->packer.checkpoint_bytes);
    redis_command_add_integer(arguments, sealer->packer.uncovered_bytes);
}

static void on_put(void *context, const struct store_reply *reply);

static void write_next(struct sealer *sealer)
{
    const struct packer *packer = &sealer->packer;
    bool puts = packer->objects.count || sealer->indexed_bytes < packer->index_entries.length;
    struct store_request *request =
        store_begin(sealer->source.store, puts ? SCRIPT_PUT : SCRIPT_SEAL, sealer->source.log_id,
                    sealer->token);
    redis_command_add_integer(store_arguments(request), sealer->source.head.sealed_offset);
    redis_command_add_integer(store_arguments(request), sealer->put_count++);
    if (packer->objects.count)
        add_objects(sealer, store_arguments(request));
    else if (puts)
        add_index_entries(sealer, store_arguments(request));
    else
        add_cut(sealer, store_arguments(request));

    struct error error;
    sealer->request = store_send(request, puts ? on_put : on_sealed, sealer);
    if (!sealer->request && !store_unavailable(&error))
        finish(sealer, &error);
}

static void on_put(void *context, const struct store_reply *reply)
{
    struct sealer *sealer = context;
    struct error error;
    sealer->request = NULL;
    if (store_check(reply, &error))
        write_next(sealer);
    else
        finish(sealer, &error);
}

static void pack(void *context)
{
    struct sealer *sealer = context;
    sealer->round_bytes = (int64_t)sealer->lines.length;
    sealer->indexed_bytes = 0;
    sealer->put_count = 0;
    buffer_free(&sealer->packer.index_entries);
    sealer->is_packed = packer_add(&sealer->packer, sealer->lines.data);
    buffer_free(&sealer->lines);
    /* A stream's idempotency keys stay in Redis, so nothing would read its index. */
    if (sealer->source.log_id[0] == KEYS_STREAM_MARK)
        buffer_free(&sealer->packer.index_entries);
}

static void on_packed(void *context)
{
    struct sealer *sealer = context;
    struct error error;
    sealer->is_packing = false;
    if (sealer->finished && sealer->is_packed)
        write_next(sealer);
    else if (!source_damaged(&error))
        finish(sealer, &error);
}

static void on_lines(void *context, struct buffer *lines, const struct error *error)
{
    struct sealer *sealer = context;
    if (error) {
        finish(sealer, error);
        return;
    }
    buffer_move(&sealer->lines, lines);
    sealer->is_packing = reader_is_done(sealer->reader) || sealer->lines.length >= ROUND_BYTES;
    if (sealer->is_packing)
        work_start(store_loop(sealer->source.store), pack, on_packed, sealer);
    else
        read_on(sealer);
}

static void on_manifest(void *context, struct buffer *text, const struct error *error)
{
    struct sealer *sealer = context;
    struct error damage;
    sealer->manifest = NULL;
    if (text && manifest_parse(&sealer->packer.manifest, text, sealer->source.head.sealed_offset))
        read_on(sealer);
    else if (error || !source_damaged(&damage))
        finish(sealer, error ? error : &damage);
}

struct sealer *sealer_start(const struct source *source, const char *token,
                            struct list *checkpoints, sealer_finished *finished, void *context)
{
    const struct log_head *head = &source->head;
    struct position last = {head->place.position.offset, 0};
    struct sealer *sealer = memory_allocate(sizeof *sealer);
    source_copy(&sealer->source, source);
    sealer->token = memory_copy_string(token);
    sealer->packer = (struct packer){.checkpoints = *checkpoints,
                                     .offset = head->sealed_offset,
                                     .checkpoint_offset = head->checkpoint_offset,
                                     .checkpoint_bytes = head->checkpoint_bytes,
                                     .uncovered_bytes = head->uncovered_bytes};
    *checkpoints = (struct list){0};
    sealer->reader =
        reader_open(source, (struct reader_range){head->sealed_offset, last, .through = last},
                    on_lines, sealer);

    struct error error;
    if (head->sealed_offset)
        sealer->manifest = object_read(source, OBJECT_MANIFEST, on_manifest, sealer);
    if (head->sealed_offset ? !sealer->manifest : !reader_next(sealer->reader, &error)) {
        finish(sealer, NULL);
        return NULL;
    }
    sealer->finished = finished;
    sealer->context = context;
    return sealer;
}

void sealer_forget(struct sealer *sealer)
{
    if (!sealer)
        return;
    sealer->finished = NULL;
    if (!sealer->is_packing)
        finish(sealer, NULL);
}
