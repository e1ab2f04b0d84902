#include "node/copy/load.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/system/work.h"
#include "base/text.h"
#include "core/state/checkpoint.h"
#include "log/reader.h"
#include "log/segment/object.h"
#include "log/segment/packer.h"
#include "node/copy/folding.h"

struct load {
    uv_loop_t *loop;
    struct source source;
    struct load_order order;
    load_finished *finished; /* NULL once it is forgotten */
    void *context;
    struct manifest manifest;

    /* This try. */
    int64_t start_offset;
    bool is_from_cache;
    struct folding folding;
    enum folding_status status;
    struct buffer checkpoint, text; /* to be folded: a checkpoint and its state, or lines */

    /* It waits for one of these at a time. */
    struct object_read *object;
    struct reader *reader;
    bool is_folding;
};

static struct position later(struct position left, struct position right)
{
    return position_compare(left, right) > 0 ? left : right;
}

struct load_order load_order_latest(const struct log_head *head)
{
    return (struct load_order){head->place, later(head->settled, head->kept_after),
                               .latest_offset = head->place.position.offset};
}

struct thread_copy *load_at_once(const struct source *source, struct load_order *order)
{
    struct thread_copy *copy = order->cached;
    if (copy && thread_place_equal(&copy->place, &order->through))
        return copy;
    if (copy && (strcmp(copy->place.epoch, order->through.epoch) != 0 ||
                 copy->state.offset > order->through.position.offset)) {
        copy_free(store_loop(source->store), copy);
        order->cached = NULL;
    }
    if (order->through.position.offset > 0)
        return NULL;
    copy = copy_create();
    copy->place = order->through;
    return copy;
}

static void end_try(struct load *load)
{
    reader_close(load->reader);
    load->reader = NULL;
    copy_free(load->loop, load->folding.copy);
    checkpoint_list_free(&load->folding.checkpoints);
    load->folding = (struct folding){0};
    buffer_free(&load->checkpoint);
    buffer_free(&load->text);
}

static void finish(struct load *load, const struct error *error)
{
    struct thread_copy *copy = load->folding.copy;
    if (load->finished && !error) {
        copy->place = load->order.through;
        load->folding.copy = NULL;
    }
    if (load->finished)
        load->finished(load->context, error ? NULL : copy, &load->folding.checkpoints, error);
    end_try(load);
    object_forget(load->object);
    manifest_free(&load->manifest);
    source_free(&load->source);
    free(load);
}

static void finish_unless(struct load *load, bool is_sent)
{
    struct error error;
    if (!is_sent && !store_unavailable(&error))
        finish(load, &error);
}

static bool begin_try(struct load *load);
static bool open_reader(struct load *load);

static void start_earlier(struct load *load)
{
    if (!load->is_from_cache) {
        load->order.latest_offset = load->start_offset - 1;
        load->order.skip_count = 2 * load->order.skip_count + 1;
    }
    finish_unless(load, begin_try(load));
}

static void on_folded(void *context)
{
    struct load *load = context;
    struct error error;
    load->is_folding = false;
    bool is_reading = load->reader && !reader_is_done(load->reader);
    bool is_done = load->reader ? !is_reading
                                : load->start_offset == load->order.through.position.offset &&
                                      position_compare(load->order.events_after,
                                                       load->order.through.position) >= 0;
    if (!load->finished || (load->status == FOLDING_OK && is_done))
        finish(load, NULL);
    else if (load->status == FOLDING_OK)
        finish_unless(load, is_reading ? reader_next(load->reader, &error) : open_reader(load));
    else if (load->status == FOLDING_LACKS_HISTORY)
        start_earlier(load);
    else if (!source_damaged(&error))
        finish(load, &error);
}

static void fold(void *context)
{
    struct load *load = context;
    load->status = load->checkpoint.length
                       ? folding_restore(&load->folding, &load->checkpoint, &load->text)
                       : folding_add(&load->folding, buffer_string(&load->text));
    buffer_free(&load->checkpoint);
    buffer_free(&load->text);
}

/* Takes `text` over. */
static void start_folding(struct load *load, struct buffer *text)
{
    load->text = *text;
    *text = (struct buffer){0};
    load->is_folding = load->checkpoint.length + load->text.length > COPY_LARGE_BYTES;
    if (load->is_folding) {
        work_start(load->loop, fold, on_folded, load);
    } else {
        fold(load);
        on_folded(load);
    }
}

static void on_lines(void *context, struct buffer *lines, const struct error *error)
{
    struct load *load = context;
    struct load_order *order = &load->order;
    if (lines) {
        start_folding(load, lines);
    } else if (text_equal(error->code, SOURCE_CHANGED) && !order->needs_events &&
               position_compare(order->events_after, order->through.position) < 0) {
        order->events_after = order->through.position;
        finish_unless(load, begin_try(load));
    } else {
        finish(load, error);
    }
}

static bool open_reader(struct load *load)
{
    const struct thread_copy *copy = load->folding.copy;
    struct position through = load->order.through.position;
    struct position events_after = later(load->order.events_after, copy->place.position);
    struct reader_range range = {
        copy->state.offset - load->folding.must_check_last,
        position_compare(events_after, through) < 0 ? events_after : through, .through = through};
    struct error error;
    load->reader = reader_open(&load->source, range, on_lines, load);
    return reader_next(load->reader, &error);
}

static bool read_object(struct load *load, const char *kind, object_answered *answered)
{
    char *name = object_name(kind, load->start_offset);
    load->object = object_read(&load->source, name, answered, load);
    free(name);
    return load->object != NULL;
}

static void on_shared_state(void *context, struct buffer *text, const struct error *error)
{
    struct load *load = context;
    load->object = NULL;
    if (error)
        finish(load, error);
    else
        start_folding(load, text);
}

static void on_checkpoint(void *context, struct buffer *text, const struct error *error)
{
    struct load *load = context;
    load->object = NULL;
    if (error) {
        finish(load, error);
        return;
    }
    load->checkpoint = *text;
    *text = (struct buffer){0};
    if (!load->order.omits_shared_state && checkpoint_has_shared_state(&load->checkpoint))
        finish_unless(load, read_object(load, OBJECT_STATE, on_shared_state));
    else
        start_folding(load, text);
}

static void on_manifest(void *context, struct buffer *text, const struct error *error)
{
    struct load *load = context;
    struct error damage;
    load->object = NULL;
    if (text && manifest_parse(&load->manifest, text, load->source.head.sealed_offset))
        finish_unless(load, begin_try(load));
    else if (error || !source_damaged(&damage))
        finish(load, error ? error : &damage);
}

/* Returns false if only the manifest can tell. */
static bool choose_start(struct load *load)
{
    const struct offsets *checkpoints = &load->manifest.checkpoints;
    const struct load_order *order = &load->order;
    load->start_offset = load->source.head.checkpoint_offset;
    if (!load->start_offset || (load->start_offset <= order->latest_offset && !order->skip_count))
        return true;
    size_t count = offsets_count_through(checkpoints, order->latest_offset);
    load->start_offset =
        count > order->skip_count ? checkpoints->items[count - order->skip_count - 1] : 0;
    return load->manifest.segments.count > 0 || order->latest_offset == 0;
}

static bool begin_try(struct load *load)
{
    struct load_order *order = &load->order;
    end_try(load);
    load->is_from_cache = order->cached != NULL;
    load->folding = (struct folding){order->cached ? order->cached : copy_create(),
                                     load->is_from_cache, order->makes_checkpoints,
                                     .sealed_offset = load->source.head.sealed_offset};
    load->folding.copy->state.omits_shared_state = order->omits_shared_state;
    order->cached = NULL;
    if (load->is_from_cache)
        return open_reader(load);
    if (choose_start(load))
        return load->start_offset ? read_object(load, OBJECT_CHECKPOINT, on_checkpoint)
                                  : open_reader(load);
    load->object = object_read(&load->source, OBJECT_MANIFEST, on_manifest, load);
    return load->object != NULL;
}

struct load *load_start(const struct source *source, struct load_order order,
                        load_finished *finished, void *context)
{
    struct load *load = memory_allocate(sizeof *load);
    load->loop = store_loop(source->store);
    source_copy(&load->source, source);
    load->order = order;
    if (!begin_try(load)) {
        finish(load, NULL);
        return NULL;
    }
    load->finished = finished;
    load->context = context;
    return load;
}

void load_forget(struct load *load)
{
    if (!load)
        return;
    load->finished = NULL;
    if (!load->is_folding)
        finish(load, NULL);
}
