/* The configuration as a tree whose nodes know where they came from, so that every error can name
 * its file, line and key. Strings are text (base/text.h). */
#pragma once

#include "base/json/json.h"
#include "base/list.h"

enum config_node_kind {
    CONFIG_NULL,
    CONFIG_SCALAR,
    CONFIG_SEQUENCE,
    CONFIG_MAPPING,
};

struct config_node {
    enum config_node_kind kind;
    const char *file; /* borrowed; NULL for the command line, whose keys are flags */
    size_t line;      /* of the key, if there is one */
    char *key;        /* NULL unless the parent is a mapping */
    char *text;       /* of a scalar */
    bool plain;       /* the scalar had no quotes, so in JSON it may be a number or a boolean */
    struct config_node *parent;
    struct list children; /* struct config_node, owned */
};

struct config_node *config_node_create(enum config_node_kind kind, const char *file, size_t line);

/* Takes `child` over. */
void config_node_append(struct config_node *parent, struct config_node *child);

/* Frees the node and its children. Takes NULL. */
void config_node_free(struct config_node *node);

/* Returns NULL if `node` has no such key. */
struct config_node *config_node_member(const struct config_node *node, const char *key);

/* Frees the member, if there is one. */
void config_node_remove(struct config_node *node, const char *key);

/* The caller frees the result. */
cJSON *config_node_to_json(const struct config_node *node);

/* Fails with the code `invalid_configuration` and the message `file:line: path: problem`, and
 * returns false. The problem may be the error's own message. It must not quote a value. */
bool config_node_fail(const struct config_node *node, struct error *error, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* The same for an error that a constructor made from `node`'s members: its message starts with a
 * path, as in `url: ...`, which leads to the line. */
bool config_node_blame(const struct config_node *node, struct error *error);
