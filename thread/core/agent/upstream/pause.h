/* LangGraph's way to ask a person, from before AG-UI had interrupts: CUSTOM events named
 * `on_interrupt`, then a plain RUN_FINISHED, and the answer in `forwardedProps.command.resume`.
 * In the thread a pause is an interrupt like any other. The agent and clients keep their form. */
#pragma once

#include "core/signal/signal.h"
#include "core/state/state.h"

#define PAUSE_EVENT_NAME "on_interrupt"

/* The one interrupt for a run's events, since an answer names none of them. The caller frees it. */
cJSON *pause_make_interrupt(const char *id, const cJSON *events);

/* The values of its events, or NULL if the interrupt is no pause. */
const cJSON *pause_values(const cJSON *interrupt);

/* Whether a run has `command.resume`. If the thread knows of no pause, that is passed on as it is.
 */
bool pause_has_answer(const struct signal *signal);

/* The answer that a run brings to a thread that has paused, or NULL. */
const cJSON *pause_answer(const struct state *state, const struct signal *signal);

/* The id of the open pause that the run means, for the caller to free; or NULL. */
char *pause_find(const struct state *state, const struct signal *signal);

/* A copy of `forwarded`, which may be NULL, with this answer or with none. */
cJSON *pause_set_answer(const cJSON *forwarded, const cJSON *answer);
