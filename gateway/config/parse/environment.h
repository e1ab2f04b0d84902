/* Environment variables in the configuration's values: ${NAME}, ${NAME:-default}, and $${ for a
 * literal ${. They are replaced after parsing, so their contents are never read as YAML. */
#pragma once

#include "gateway/config/parse/node.h"

/* Rewrites every scalar under `root`. Fails on a malformed reference, and on a variable that is not
 * set and has no default, which the message names. */
bool config_environment_expand(struct config_node *root, struct error *error);
