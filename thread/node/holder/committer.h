/* Stores the commits of one lease, one at a time. Each is sent until Redis has answered it, and is
 * then shown to this node's readers. */
#pragma once

#include "node/internal.h"

struct committer;

enum commit_outcome {
    COMMIT_DRAFTED, /* events and nothing else */
    COMMIT_APPENDED,
    COMMIT_RENEWED, /* or was to release the lease, but a signal waits */
    COMMIT_RELEASED,
    COMMIT_ENDED, /* the lease was lost or the thread deleted */
};

/* `signals` (struct store_signal) come with COMMIT_RENEWED. The callee may free the committer. */
typedef void commit_answered(void *context, enum commit_outcome outcome,
                             const struct list *signals);

struct commit_order {
    enum store_action action;
    int64_t wait_ms; /* until a released thread is due; negative for never */
    bool has_intent;
    struct state *state; /* these four are NULL for a bare renewal */
    struct batch *batch;
    struct list *signal_ids;
    const struct splice *splice; /* borrowed until committer_forget_splice() */
};

/* Borrows `thread_id` and `token`. The lease was claimed at `place`, in a request sent at
 * `claimed_ms` on the steady clock. */
struct committer *committer_create(struct node *node, const char *thread_id, const char *token,
                                   struct thread_place place, int64_t claimed_ms,
                                   commit_answered *answered, void *context);

/* Cancels the callback, but a commit that is on its way may still be stored. */
void committer_free(struct committer *committer);

/* Takes the batch's lines, the signals' ids and the state's forwarded changes. */
void committer_send(struct committer *committer, const struct commit_order *order);

/* Must come before the splice closes. */
void committer_forget_splice(struct committer *committer);

bool committer_is_busy(const struct committer *committer);

/* The end of what has been stored. */
const struct thread_place *committer_place(const struct committer *committer);

/* When the last request that extended the lease was sent, on the steady clock. */
int64_t committer_renewed_ms(const struct committer *committer);
