/* One request to some node, through the real node/thread_request.h. It folds the whole log beside
 * the node's copy, and checks every state, entry and verdict that the node gives against that. */
#pragma once

#include "ledger.h"
#include "node/thread_request.h"
#include "world/loop.h"

struct follower_order {
    struct ledger *ledger;
    struct request *request;           /* may be NULL */
    const struct thread_place *resume; /* may be NULL; borrowed until the seed ends */
};

/* As that of a thread request, with the fold of the whole log so far. With no `arrived`, the
 * follower leaves by itself. It ends after `failed`, which may be NULL. */
struct follower_listener {
    void (*arrived)(void *context, const struct thread_reading *reading, const struct state *whole,
                    const struct signal *signal, const struct verdict *verdict);
    void (*entry)(void *context, const struct thread_reading *reading, const struct entry *entry);
    void (*failed)(void *context);
    void *context;
    bool (*has_enough)(void *context, const struct state *state, struct view_cache *cache);

    /* Both or neither. While the first says so, the second may run in place of `entry`. */
    bool (*takes_deltas)(void *context);
    void (*delta)(void *context, const struct state *whole, const struct entry *entry);
};

struct follower;

/* It lasts until the seed ends. */
struct follower *follower_start(struct follower_order order, struct follower_listener listener);

/* Its signal may still arrive. Takes NULL, and one that has ended. */
void follower_leave(struct follower *follower);

struct node *follower_node(const struct follower *follower); /* of one that has arrived */

void follower_fail_all(const struct process *process);

/* Whether each has arrived, and has been given all that is stored. */
bool follower_all_are_current(void);
