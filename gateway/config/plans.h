/* The keys that make an agent a composite: `sequence`, `parallel`, `race`, `loop`, `route` and
 * `each`. */
#pragma once

#include "gateway/config/setting.h"

/* Reads any of them into a struct plan *, which the owner frees, also after a failure. */
setting_reader config_read_plan;

/* Checks what one agent cannot tell: that its members exist, nest within the limit and without a
 * cycle, and give the fields that it needs. Sets `has_handoff`. `node` is the mapping that `agents`
 * was read from. */
bool config_check_members(const struct config_node *node, const struct list *agents,
                          struct error *error);
