/* How the messages that a request carries compare with the thread's. */
#pragma once

#include "core/state/state.h"

enum history_match {
    MATCH_EQUAL,
    MATCH_IN_ORDER, /* one snapshot makes it equal */
    MATCH_DISORDERED,
};

enum history_match history_match_of(const struct list *held, const struct state *state);
