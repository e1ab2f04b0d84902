/* A thread's log: its journal and its events in one order. Entries travel to Redis, back and
 * between nodes as lines of the form `<kind> <offset>-<index> <JSON>`. */
#pragma once

#include "agui/event.h"
#include "core/record/record.h"

/* Record number `offset` has index 0, and the entries that follow it count from 1. Written as
 * `<offset>-<index>`, a position is also the entry's id in its Redis stream. */
struct position {
    int64_t offset;
    int64_t index;
};

enum entry_kind {
    ENTRY_RECORD = 'r',
    ENTRY_EVENT = 'e',
    ENTRY_VERDICT = 'v', /* the core's answer to a signal, for the node that took it */

    /* How far an upstream agent's response has been read. Its line is that of an event, whose JSON
     * starts with the member `cursor`. Members that it leaves out are as in the one before. */
    ENTRY_CURSOR = 'c',
};

enum {
    ENTRY_STRINGS_BYTES = 256
};

/* Its event may point into it, so it is not to be copied or moved. */
struct entry {
    enum entry_kind kind;
    struct position position;
    const char *bytes; /* the JSON, borrowed from the line */
    size_t length;
    cJSON *json;          /* NULL for a bare delta whose id and text fit in `strings` */
    struct event event;   /* of an ENTRY_EVENT */
    struct record record; /* of an ENTRY_RECORD */
    char strings[ENTRY_STRINGS_BYTES];
};

/* Lines that are yet to be stored. */
struct batch {
    struct buffer lines;
    cJSON *outlines;          /* the records among them, without messages and state; or NULL */
    struct position position; /* of the last entry made, in these lines or before them */
    bool has_raw;             /* whether any event so far was RAW, or had a `rawEvent` */
    bool is_spliced; /* all that is new is one line from batch_continue_delta(), and its cursor */
    cJSON *cursor;   /* that is yet to follow the lines, or NULL */
    enum event_type delta_type;
    struct buffer delta_id; /* empty unless the last line is a delta */
};

/* Negative, zero or positive, like strcmp(). */
int position_compare(struct position left, struct position right);

void position_write(struct buffer *text, struct position position);

/* Reads a position and returns what follows it, or NULL if there is none. */
const char *position_parse(struct position *position, const char *text);

/* Reads the line at `*cursor`, which must end before a NUL, and steps over it. Returns false if it
 * is malformed. Otherwise the caller frees `entry->json`. */
bool entry_parse(struct entry *entry, const char **cursor);

/* Returns the length of the JSON. */
size_t batch_add(struct batch *batch, enum entry_kind kind, const cJSON *json);

/* That of the record that was just added. The core adds what only this node needs to know of it. */
cJSON *batch_last_outline(struct batch *batch);

/* A bare delta that continues the last line's item is merged into that line, unless either has a
 * timestamp. */
void batch_add_event(struct batch *batch, const struct event *event);

/* The same for the item of the last entry made, whose JSON up to its text is `start`. If either
 * has a timestamp, the batch must have no lines. */
void batch_continue_delta(struct batch *batch, const char *start, size_t start_bytes,
                          const char *text, int64_t timestamp);

/* Takes `cursor` over. It joins any that waits, and so keeps no deltas from merging. */
void batch_add_cursor(struct batch *batch, cJSON *cursor);

/* Writes the cursor that waits, if any. */
void batch_end(struct batch *batch);

/* Ends the batch, moves its lines to `*lines`, which must be empty, and drops their outlines. */
void batch_take(struct batch *batch, struct buffer *lines);
void batch_free(struct batch *batch);
