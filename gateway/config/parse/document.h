/* Reads YAML, and so JSON, into a tree. Aliases and merge keys are resolved, within bounds. */
#pragma once

#include "gateway/config/parse/node.h"

enum {
    CONFIG_TEXT_BYTES_MAX = 16 * 1024 * 1024, /* once aliases and variables are replaced */
    CONFIG_NODES_MAX = 100000,
    CONFIG_DEPTH_MAX = 64,
};

/* The caller frees the tree, which borrows `file`. An empty document is a null node. Both return
 * NULL with the code `invalid_configuration` and a message that names the file and the line. */
struct config_node *config_document_read(const char *file, struct error *error);
struct config_node *config_document_parse(const char *file, const char *bytes, size_t length,
                                          struct error *error);
