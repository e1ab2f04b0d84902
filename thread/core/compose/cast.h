/* The members of a turn, at any depth, as one run shows them: as AG-UI subagents.
 *
 * The logs of a thread and of its children arrive in no fixed order. So the cast does not pass
 * their events on, but keeps what it has shown of each member, and sends what leads from there to
 * that member's state. A parent's state alone is enough to start a member, and to end it with its
 * answer. */
#pragma once

#include "agui/items.h"
#include "core/state.h"

/* Follows the threads of members. Neither call may run cast_follow(). */
struct cast_watcher {
    void *(*watch)(void *context, const char *thread_id);
    void (*unwatch)(void *watch);
    void *context;
};

struct cast_audience {
    items_visitor *send;
    void (*send_snapshot)(void *context); /* with the messages that the cast lists */
    void *context;
};

struct cast;

/* Without a watcher, members are shown only as their parent knows them. */
struct cast *cast_create(struct cast_audience audience, struct cast_watcher watcher);
void cast_free(struct cast *cast); /* takes NULL */

/* Starts and ends the members of the thread's open turn. */
void cast_update(struct cast *cast, const struct state *state);

/* Shows how a watched member stands after `entry`, which is NULL when its state is first known. */
void cast_follow(struct cast *cast, const char *thread_id, const struct state *state,
                 const struct entry *entry);

/* Ends every member, and takes their messages from the client. Those that are at work are suspended
 * if the turn is still open. */
void cast_dismiss(struct cast *cast, const struct state *state);

bool cast_is_empty(const struct cast *cast);

/* Appends copies of the members' messages as clients hold them, to be freed. Takes NULL. */
void cast_list_messages(const struct cast *cast, struct list *messages);
