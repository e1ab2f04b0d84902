/* Nearly every token continues the item that the one before it did, and all that it changes is the
 * end of that item's text. A splice does just that, and writes the token into a prepared event. It
 * touches little memory, which matters since a stream's is cold again by its next token. */
#pragma once

#include "agui/transcript.h"
#include "core/record/entry.h"

enum {
    SPLICE_START_BYTES_MAX = 176
};

/* A zeroed struct is closed. An open one borrows from the transcript, which nothing else may change
 * meanwhile, except by prepending to it. */
struct splice {
    struct buffer *text; /* of the message or the call; NULL while it is closed */
    size_t room_bytes;   /* for more lines */
    size_t line_bytes;   /* added to the batch since it was opened */
    size_t text_bytes;   /* added to the text */
    enum event_type type;
    bool has_timestamps; /* some delta has had one, so none is merged any more */
    uint16_t start_bytes;
    char start[SPLICE_START_BYTES_MAX]; /* of the event's JSON, up to the delta's value */
    const char *id;
};

/* For a bare delta that has just been added to both the transcript and the batch. The splice stays
 * closed if the delta had no target, or has a very long id. */
void splice_open(struct splice *splice, const struct transcript *transcript,
                 const struct event *delta, size_t room_bytes);

/* Does what another such delta would, whose timestamp may be 0. Returns false, and changes nothing,
 * if there is no room, or it would need a second line in the batch. */
bool splice_add(struct splice *splice, struct batch *batch, const char *text, int64_t timestamp);
