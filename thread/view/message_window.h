/* The newest messages of a conversation: all that a snapshot, or any decision of a view, looks at.
 * It ends with the message that takes it past limits.snapshotSize without the large parts, which a
 * snapshot can leave out, or past 16 times that with them, since a node must load those too. */
#pragma once

#include "core/state/state.h"

/* It borrows the messages. Others may read the first two members. */
struct message_window {
    struct list messages; /* struct message, oldest first */
    bool has_earlier;     /* the conversation begins before them */
    unsigned roles;       /* a bit for each that they have */
    struct table ids;     /* a set, filled when it is first asked */
};

/* Whether these newest messages of a conversation are already more than the window, so that earlier
 * ones would change nothing that a view sends. It prints nothing. */
bool message_window_is_full(const struct list *messages);

/* Of state_list_messages(), followed by the messages of members, which may be NULL. */
void message_window_open(struct message_window *window, const struct state *state,
                         const struct list *members);
void message_window_close(struct message_window *window);

bool message_window_has_role(const struct message_window *window, enum message_role role);
bool message_window_has_id(struct message_window *window, const char *id);
