/* Reads a mapping into a struct by a table with one row per key. Every function here fails through
 * config_node_fail(). */
#pragma once

#include <stddef.h>

#include "gateway/config/node.h"

/* Checks one value and stores it in `field`, whose type the reader documents. */
typedef bool setting_reader(const struct config_node *node, void *field, struct error *error);

struct setting {
    const char *key; /* NULL ends a table */
    setting_reader *read;
    size_t offset; /* of the field in the target; 0 also hands a reader the whole target */
    bool required;
};

/* One of several kinds of a mapping, such as a model's API, each with keys of its own. */
struct setting_kind {
    const char *name; /* NULL ends a table */
    const struct setting *settings;
    setting_reader *create; /* gets the mapping and the target, and applies `settings` itself */
};

/* Rejects what is not a mapping or null, and unknown keys; then does setting_apply(). */
bool setting_read(const struct config_node *node, const struct setting *settings, void *target,
                  struct error *error);

/* Reads the table's keys in the table's order. A field whose key is absent keeps its value. */
bool setting_apply(const struct config_node *node, const struct setting *settings, void *target,
                   struct error *error);

/* setting_read() for a mapping with the keys of `shared` and of `kind`; then `kind` creates. */
bool setting_read_kind(const struct config_node *node, const struct setting *shared,
                       const struct setting_kind *kind, void *target, struct error *error);

/* Fails for a mapping of no known kind. A misspelt key is the likely cause, so that is reported
 * first; otherwise the message is `problem` followed by the names of the kinds, at the member
 * `selector` if that is not NULL. */
bool setting_fail_kind(const struct config_node *node, const struct config_node *selector,
                       const struct setting *shared, const struct setting_kind *kinds,
                       const char *problem, struct error *error);

/* Calls `read` on each child of a node of that kind, with the same `target`. null is empty. */
bool setting_each(const struct config_node *node, enum config_node_kind kind, setting_reader *read,
                  void *target, struct error *error);
