/* Folds what is stored, the moment that it is, and passes all that happens on to the checks. */
#pragma once

#include "attempt.h"
#include "core/signal/verdict.h"
#include "store.h"

/* The fold of the clients' thread. */
const struct state *reader_state(void);
void reader_end(void);

void reader_take(struct store *store, const struct stored *stored);

/* For every verdict, including one that a node gave without storing the signal. */
void reader_take_verdict(struct delivery *delivery, const struct verdict *verdict);

/* See struct check. */
void reader_take_attempt(const struct attempt *attempt);
void reader_take_tool_end(const struct attempt *attempt, const char *result);

/* Both require what they are given to equal the fold. A state is one that store_load() gave. */
void reader_check_portrait(struct store *store, const struct buffer *portrait, const char *source);
void reader_check_loaded(struct store *store, const struct state *loaded);

/* For when nothing is left to happen. */
void reader_check_rest(void);
