/* How the messages that a request carries compare with the thread's. */
#pragma once

#include "core/state.h"

enum likeness {
    LIKENESS_EQUAL,
    LIKENESS_IN_ORDER, /* one snapshot makes it equal */
    LIKENESS_DISORDERED,
};

enum likeness likeness_of(const struct list *held, const struct state *state);
