/* The members of a turn, at any depth, as one run shows them: as AG-UI subagents.
 *
 * The logs of a thread and of its children arrive in no fixed order. So the member view does not
 * pass their events on, but keeps what it has shown of each member, and sends what leads from there
 * to that member's state. A parent's state alone is enough to start a member, and to end it with
 * its answer. */
#pragma once

#include "agui/items.h"
#include "core/state/state.h"

/* Follows the threads of members. Neither call may run member_view_follow(). */
struct member_view_watcher {
    void *(*watch)(void *context, const char *thread_id);
    void (*unwatch)(void *watch);
    void *context;
};

struct member_view_audience {
    items_visitor *send;
    void (*send_snapshot)(void *context); /* with the messages that the member view lists */
    void *context;
};

struct member_view;

/* Without a watcher, members are shown only as their parent knows them. */
struct member_view *member_view_create(struct member_view_audience audience,
                                       struct member_view_watcher watcher);
void member_view_free(struct member_view *member_view); /* takes NULL */

/* Starts and ends the members of the thread's open turn. */
void member_view_update(struct member_view *member_view, const struct state *state);

/* Shows how a watched member stands after `entry`, which is NULL when its state is first known. */
void member_view_follow(struct member_view *member_view, const char *thread_id,
                        const struct state *state, const struct entry *entry);

/* Ends every member, and takes their messages from the client. Those that are at work are suspended
 * if the turn is still open. */
void member_view_dismiss(struct member_view *member_view, const struct state *state);

bool member_view_is_empty(const struct member_view *member_view);

/* Appends copies of the members' messages as clients hold them, to be freed. Takes NULL. */
void member_view_list_messages(const struct member_view *member_view, struct list *messages);
