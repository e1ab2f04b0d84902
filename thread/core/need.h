/* How much of a thread's history the core needs, when a state began at a checkpoint.
 *
 * The node keeps an index from each id in a sealed record to the first offset that has it. It looks
 * up the ids that a signal names and loads the history from there, so to the core an id that the
 * state lacks is one that the thread never had. */
#pragma once

#include "core/agent/agent.h"
#include "core/signal/signal.h"
#include "core/state/state.h"

/* Both append borrowed strings: the ids to put in the index, and those to look up. */
void need_list_record_ids(const struct record *record, struct list *ids);
void need_list_signal_ids(const struct state *state, const struct signal *signal, struct list *ids);

/* Whether the signal can be judged once those are loaded. */
bool need_is_met_for_signal(const struct state *state, const struct signal *signal);

/* Whether the open turn, if there is one, can go on with this agent, which may be NULL. */
bool need_is_met_for_turn(const struct state *state, const struct agent *agent);
