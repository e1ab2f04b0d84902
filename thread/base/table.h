/* A hash table from strings to pointers. A zeroed struct is an empty table. It copies its keys and
 * does not own its values, which are never NULL. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/list.h"

struct table {
    struct table_entry **buckets;
    size_t bucket_count;
    size_t count;
};

/* Call once, before any table is filled, so that clients cannot choose keys that collide. */
void table_seed(uint64_t seed);

/* Returns NULL if the key is absent. */
void *table_get(const struct table *table, const char *key);
void table_put(struct table *table, const char *key, void *value);
void table_remove(struct table *table, const char *key);

/* For a table used as a set. Returns false if the key was there already. */
bool table_add(struct table *table, const char *key);

/* Appends every value to `values`, in no particular order. */
void table_values(const struct table *table, struct list *values);

/* Moves the entries of `other` here, at the cost of the smaller table. Where both have a key, the
 * value of `other` goes to `free_value`, which may be NULL. */
void table_merge(struct table *table, struct table *other, void (*free_value)(void *value));

/* Appends every key to `keys`, likewise. They are borrowed until they are removed. */
void table_keys(const struct table *table, struct list *keys);

/* Frees the keys, not the values, and leaves the table empty. */
void table_free(struct table *table);

/* The same after `free_value` of each value. */
void table_free_all(struct table *table, void (*free_value)(void *value));
