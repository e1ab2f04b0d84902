/* How the messages that a request carries compare with the thread's. */
#pragma once

#include "view/message_window.h"

enum history_match {
    MATCH_EQUAL,
    MATCH_IN_ORDER, /* one snapshot makes it equal */
    MATCH_DISORDERED,
};

/* What is held in front of a window that has earlier messages is taken to be those. */
enum history_match history_match_of(const struct list *held, struct message_window *window,
                                    const struct state *state);
