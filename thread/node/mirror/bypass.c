#include "node/mirror/bypass.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "node/mirror/audience.h"

struct bypass {
    struct bypass **slot;
    struct audience *audience;
    const struct splice *splice;
    size_t first_bytes; /* of the splice's text, which the copy has */
    size_t sent_bytes;
    struct thread_place place;
    struct buffer cursor_line; /* the last, if any has come */
    size_t sink_count;
    struct delta_sink sinks[];
};

static bool is_settled(const struct audience *audience, const struct thread_place *place)
{
    const struct tracker *tracker = audience->tracker;
    const struct thread_copy *copy = tracker_copy(tracker);
    return copy && copy->state.awake && thread_place_equal(&copy->place, place) &&
           !tracker_has_entry(tracker) && !tracker_is_busy(tracker) &&
           !tracker_is_behind(tracker) && !audience->is_replay && !audience->backfill &&
           !audience->lacks_history;
}

static bool find_sinks(struct bypass *bypass)
{
    struct event like = {bypass->splice->type, .id = bypass->splice->id};
    LIST_EACH (const struct mirror_watch, watch, &bypass->audience->watches) {
        const struct mirror_listener *listener = &watch->listener;
        if (watch->stage != WATCH_FOLLOWING || !listener->find_sink ||
            !listener->find_sink(listener->context, &like, &bypass->sinks[bypass->sink_count++]))
            return false;
    }
    return true;
}

void bypass_open(struct bypass **slot, struct audience *audience, const struct bypass_start *start)
{
    assert(!*slot && !audience->bypass);
    if (!is_settled(audience, &start->place))
        return;
    struct bypass *bypass =
        memory_allocate(sizeof *bypass + audience->watches.count * sizeof *bypass->sinks);
    *bypass = (struct bypass){slot,
                              audience,
                              start->splice,
                              .first_bytes = start->text_bytes,
                              .sent_bytes = start->text_bytes,
                              .place = start->place};
    if (find_sinks(bypass))
        *slot = audience->bypass = bypass;
    else
        free(bypass);
}

void bypass_send(struct bypass *bypass, const struct buffer *lines, const struct thread_place *end,
                 size_t text_bytes)
{
    const char *json = strchr(lines->data, '{'), *cursor_line = strchr(json, '\n') + 1;
    struct thread_place place = *end;
    if (*cursor_line) {
        /* Readers get the delta's place, as they would from a mirror. */
        place.position.index--;
        place.digest = thread_place_digest(bypass->place.digest, lines->data,
                                           (size_t)(cursor_line - lines->data));
        buffer_truncate(&bypass->cursor_line, 0);
        buffer_append_string(&bypass->cursor_line, cursor_line);
    }
    struct bare_delta delta = {&place, json, (size_t)(cursor_line - strlen("\n") - json),
                               bypass->splice->text->data + bypass->sent_bytes,
                               text_bytes - bypass->sent_bytes};
    bypass->sent_bytes = text_bytes;
    bypass->place = *end;
    for (size_t index = 0; index < bypass->sink_count; index++)
        bypass->sinks[index].send(bypass->sinks[index].context, &delta);
}

bool bypass_has_passed(const struct bypass *bypass, const struct thread_place *place)
{
    return bypass && strcmp(place->epoch, bypass->place.epoch) == 0 &&
           position_compare(place->position, bypass->place.position) < 0;
}

void bypass_close(struct bypass *bypass)
{
    if (!bypass)
        return;
    const struct splice *splice = bypass->splice;
    struct buffer text = {0};
    buffer_append(&text, splice->text->data + bypass->first_bytes,
                  bypass->sent_bytes - bypass->first_bytes);
    if (text.length)
        tracker_skip(bypass->audience->tracker,
                     &(struct event){splice->type, splice->id, .text = text.data},
                     bypass->cursor_line.data, &bypass->place);
    buffer_free(&text);
    buffer_free(&bypass->cursor_line);
    view_cache_clear(bypass->audience->cache);
    *bypass->slot = bypass->audience->bypass = NULL;
    free(bypass);
}
