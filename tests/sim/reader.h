/* The fold of all that was ever stored. It passes each entry on to the checks and the clients. */
#pragma once

#include "core/state.h"
#include "core/verdict.h"
#include "requests.h"

const struct state *reader_state(void);
void reader_end(void);

/* The entry must last until the seed ends. */
void reader_take(const struct entry *entry);

/* For every verdict, including one that a node gave without storing the signal. */
void reader_take_verdict(struct request *request, const struct verdict *verdict);

/* Both require what they are given to equal the fold. `source` names it in a failure. */
void reader_check_portrait(const struct buffer *portrait, const char *source);
void reader_check_state(const struct state *other, const char *source);

/* For when nothing is left to happen. */
void reader_check_rest(void);
