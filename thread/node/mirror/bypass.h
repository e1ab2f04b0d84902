/* Takes a holder's tokens straight to the readers on its node, past their mirror. The mirror's copy
 * stays where it was, and takes the text from the holder's when the bypass closes. That is before
 * anything else happens to the mirror or to the splice, so no one sees the copy behind. */
#pragma once

#include "core/record/splice.h"
#include "node/reading.h"

struct audience;
struct bypass;

struct bypass_start {
    const struct splice *splice;
    struct thread_place place; /* up to which the log is stored */
    size_t text_bytes;         /* that the splice's text had there */
};

/* Sets `*slot`, unless the mirror is not at that place, has anything left to do, or has a watch
 * that wants more than a sink gets. Closing clears it. */
void bypass_open(struct bypass **slot, struct audience *audience, const struct bypass_start *start);

/* `lines` are the next of the log and have been stored: a delta, and its cursor if it has one. The
 * other two are as they are after them. */
void bypass_send(struct bypass *bypass, const struct buffer *lines, const struct thread_place *end,
                 size_t text_bytes);

/* Whether the readers have had the line after `place`. Takes NULL. */
bool bypass_has_passed(const struct bypass *bypass, const struct thread_place *place);

/* Takes NULL. */
void bypass_close(struct bypass *bypass);
