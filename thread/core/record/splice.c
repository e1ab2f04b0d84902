#include "core/record/splice.h"

#include <assert.h>
#include <string.h>

enum {
    ESCAPE_BYTES_MAX = 6,  /* for one byte of text */
    LINE_FRAME_BYTES = 72, /* its kind, its position, its timestamp and its end, at most */
};

static void find_target(struct splice *splice, const struct transcript *transcript,
                        const struct event *delta)
{
    if (delta->type == EVENT_TOOL_CALL_ARGS) {
        struct tool_call *call = transcript_find_call(transcript, delta->id);
        splice->text = call ? &call->arguments : NULL;
        splice->id = call ? call->id : NULL;
        return;
    }
    struct message *message = transcript_find(transcript, delta->id);
    splice->text = message && message->role != ROLE_ACTIVITY ? &message->text : NULL;
    splice->id = message ? message->id : NULL;
}

void splice_open(struct splice *splice, const struct transcript *transcript,
                 const struct event *delta, size_t room_bytes)
{
    assert(event_is_delta(delta) && !delta->json && !splice->text);
    struct buffer json = {0};
    buffer_reserve(&json, sizeof splice->start);
    event_write(&json, &(struct event){delta->type, delta->id, .text = ""});
    size_t start_bytes = json.length - strlen("\"\"}");
    if (start_bytes <= sizeof splice->start) {
        *splice = (struct splice){.room_bytes = room_bytes,
                                  .type = delta->type,
                                  .has_timestamps = delta->timestamp != 0,
                                  .start_bytes = (uint16_t)start_bytes};
        memcpy(splice->start, json.data, start_bytes);
        find_target(splice, transcript, delta);
    }
    buffer_free(&json);
}

bool splice_add(struct splice *splice, struct batch *batch, const char *text, int64_t timestamp)
{
    size_t length = strlen(text), length_before = batch->lines.length;
    size_t bytes_max = LINE_FRAME_BYTES + splice->start_bytes + ESCAPE_BYTES_MAX * length;
    if (splice->line_bytes + bytes_max > splice->room_bytes ||
        (length_before && (timestamp || splice->has_timestamps)))
        return false;
    buffer_append(splice->text, text, length);
    batch_continue_delta(batch, splice->start, splice->start_bytes, text, timestamp);
    splice->has_timestamps |= timestamp != 0;
    splice->text_bytes += length;
    splice->line_bytes += batch->lines.length - length_before;
    return true;
}
