/* The index from each id in a thread's sealed records to the first offset that has it.
 *
 * An entry is a line of the id's hash and the offset. Redis keeps them in the fields of a hash, by
 * their first digits, and the archive keeps them all in one object. Ids that share a hash only make
 * a node load more history than it had to. */
#pragma once

#include "log/segment/source.h"

enum {
    INDEX_FIELD_BYTES = 3, /* the start of an entry that names its field */
    INDEX_IDS_MAX = 1000,  /* for one lookup or one write */
};

/* Appends an entry. */
void index_write_entry(struct buffer *entries, const char *id, int64_t offset);

struct index_lookup;

/* Runs once, later, with the first offset that has any of the ids, or 0 if none does; or else with
 * an error of log/segment/source.h. */
typedef void index_answered(void *context, int64_t offset, const struct error *error);

/* Copies `ids` (char), of which there must be some. Returns NULL instead while Redis is away. */
struct index_lookup *index_find(const struct source *source, const struct list *ids,
                                index_answered *answered, void *context);

/* Cancels the callback. Takes NULL. */
void index_forget(struct index_lookup *lookup);
