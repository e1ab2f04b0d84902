/* What all nodes have done, by the hour: turns by outcome, and how soon first tokens came. A node
 * counts in memory and adds its counts to Redis a little later, so a turn waits for nothing. They
 * are for charts: those that a crash or a lost connection catches are not made up for. */
#pragma once

#include "base/json/json.h"
#include "log/store.h"

struct activity;

/* Borrows the store. Close it after store_close(). */
struct activity *activity_open(struct store *store);
void activity_close(struct activity *activity);

void activity_count_turn(struct activity *activity, const char *outcome);
void activity_count_first_token(struct activity *activity, int64_t delay_ms);

/* Sends the counts now. Returns whether Redis has answered for all, or cannot be reached. */
bool activity_flush(struct activity *activity);

struct activity_read;

/* `report` is {firstTokenBoundsMs, hours}, for the callee to free, or NULL if Redis was lost. */
typedef void activity_answered(void *context, cJSON *report);

/* Reads the latest hours, with the present one and no more than are kept. Calls back once, later.
 * Returns NULL instead while Redis is away. */
struct activity_read *activity_read(struct store *store, int64_t hour_count,
                                    activity_answered *answered, void *context);

/* Cancels the callback. Takes NULL. */
void activity_forget(struct activity_read *read);
