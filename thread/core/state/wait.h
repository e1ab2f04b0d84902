/* A thread's waits for a person. Each is an open interrupt, which takes one answer and may have a
 * deadline, whoever raised it. */
#pragma once

#include "core/state/state.h"

/* Borrows from the state. */
struct wait {
    const cJSON *interrupt;
    int64_t deadline_ms; /* or 0 */

    /* Who gets the answer: exactly one of the first three. */
    struct call *call;         /* that needs approval, or stands for a withheld answer */
    struct question *question; /* of an upstream agent */
    struct child *child;       /* a member, which has asked through `relay` */
    struct relay *relay;

    size_t next_index; /* where wait_next() goes on, among the calls, questions and relays */
};

/* The first gives each in turn, starting from a zeroed `wait`. Both return false if there is none.
 */
bool wait_next(const struct state *state, struct wait *wait);
bool wait_find(const struct state *state, const char *interrupt_id, struct wait *wait);

/* Finds the one whose deadline comes first. */
bool wait_find_earliest(const struct state *state, struct wait *wait);

/* The thread's open interrupts, for the caller to free, each with what it takes to present it and
 * to judge its answer: {interrupt, toolCall?, answer?, approves?, parameters?, deadlineMs?}. A
 * relayed one may say why it is open again, with `code` and `message`, and has the child's own ids,
 * as `childInterruptId` and `childToolCallId`. */
cJSON *wait_list_asks(const struct state *state);
