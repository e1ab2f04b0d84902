/* The list of a thread's objects. A zeroed struct lists none. No function here does any I/O. */
#pragma once

#include "base/buffer.h"
#include "base/table.h"
#include "log/segment/blob.h"

/* Offsets in rising order. */
struct offsets {
    int64_t *items;
    size_t count;
};

struct manifest_blob {
    int64_t offset; /* of the first segment or checkpoint that has it */
    char hash[BLOB_HASH_BYTES];
};

struct manifest {
    struct offsets segments; /* by their last records */
    struct offsets checkpoints;
    struct list blobs;     /* struct manifest_blob */
    struct table blob_set; /* their hashes */
};

/* Fills an empty manifest. A writer that was cut off may have listed objects past `sealed_offset`,
 * which are left out. Returns false if the text is malformed or does not reach that far. */
bool manifest_parse(struct manifest *manifest, const struct buffer *text, int64_t sealed_offset);
void manifest_write(struct buffer *text, const struct manifest *manifest);
void manifest_free(struct manifest *manifest);

/* Returns false if it is there already. */
bool manifest_add_blob(struct manifest *manifest, const char *hash, int64_t offset);

void offsets_append(struct offsets *offsets, int64_t offset);

/* How many are at or before this offset. */
size_t offsets_count_through(const struct offsets *offsets, int64_t offset);
