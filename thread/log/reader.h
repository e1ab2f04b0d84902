/* The one way to read a thread's log: forwards, in pages of bounded size, outside Lua. Records come
 * from the archive, from segments or from the tail, wherever they are by then. */
#pragma once

#include "log/segment/source.h"

struct reader_range {
    int64_t after_offset;         /* of the records */
    struct position events_after; /* `through`, for no events */
    struct position through;      /* no further than the source's head */
    bool skips_gaps;              /* in the tail, for one who inspects a damaged journal */
};

struct reader;

/* `lines` is the next page (core/record/entry.h), which may be empty; the callee may take it, or
 * close the reader. After an error, one of log/segment/source.h, it is NULL and the reader must be
 * closed. */
typedef void reader_answered(void *context, struct buffer *lines, const struct error *error);

/* Copies its arguments. */
struct reader *reader_open(const struct source *source, struct reader_range range,
                           reader_answered *answered, void *context);

/* Cancels the callback. Takes NULL. */
void reader_close(struct reader *reader);

bool reader_is_done(const struct reader *reader);

/* Unless it is done, asks for a page and calls back once, later. Returns false instead, with an
 * error, while Redis is away. */
bool reader_next(struct reader *reader, struct error *error);
