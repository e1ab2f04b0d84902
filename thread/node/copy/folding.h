/* Folds pages of a log into a copy that no one else has yet. It does no I/O, and may run on any
 * thread. */
#pragma once

#include "node/copy/copy.h"

enum folding_status {
    FOLDING_OK,
    FOLDING_LACKS_HISTORY, /* it must start earlier */
    FOLDING_DAMAGED,
};

struct folding {
    struct thread_copy *copy;
    bool must_check_last; /* the first line repeats the copy's last record, and must be the same */

    /* For a journal that was written without checkpoints. */
    bool makes_checkpoints;
    int64_t sealed_offset; /* it makes none before this */
    int64_t uncovered_bytes, checkpoint_bytes;
    struct list checkpoints; /* struct checkpoint of log/segment/packer.h */
};

/* Starts the copy, which must be empty, from a checkpoint. Its shared state may have no text. */
enum folding_status folding_restore(struct folding *folding, const struct buffer *checkpoint,
                                    const struct buffer *shared_state);

/* After anything but FOLDING_OK the copy can only be freed. */
enum folding_status folding_add(struct folding *folding, const char *lines);

/* Whether records of this size since the last checkpoint, which had that size, are worth another.
 * They are sooner if it is outdated. All checkpoints together are at most half as large as the
 * records. */
bool folding_is_checkpoint_due(int64_t uncovered_bytes, int64_t checkpoint_bytes, bool is_outdated);

/* Appends a checkpoint of the state, and returns its size. */
int64_t folding_add_checkpoint(struct list *checkpoints, const struct state *state);
