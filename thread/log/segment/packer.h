/* Turns records and checkpoints into objects. It does no I/O, and may run on any thread. */
#pragma once

#include "log/segment/manifest.h"

/* A thread's state at an offset, as core/state/checkpoint.h has it. */
struct checkpoint {
    int64_t offset;
    struct buffer json;
    struct buffer shared_state; /* empty for none */
};

struct packed_object {
    char *name;
    struct buffer bytes;
};

/* Owns all that it points to. */
struct packer {
    struct manifest manifest;
    struct list checkpoints; /* struct checkpoint: those to come, in order */
    int64_t offset;          /* of the last record that was packed */
    int64_t checkpoint_offset, checkpoint_bytes, uncovered_bytes; /* as in log/head.h */

    /* The results, for the caller to take. */
    struct list objects; /* struct packed_object; the manifest is last */
    struct buffer index_entries;
};

/* Packs the lines of the records that follow `offset`. Returns false if one is malformed. */
bool packer_add(struct packer *packer, const char *lines);

void packer_free(struct packer *packer);
void packed_object_free(struct packed_object *object);

/* Frees the checkpoints and leaves the list empty. */
void checkpoint_list_free(struct list *checkpoints);
