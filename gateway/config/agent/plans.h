/* The keys that make an agent a composite: `sequence`, `parallel`, `race`, `loop`, `route` and
 * `each`. */
#pragma once

#include "gateway/config/parse/setting.h"

/* struct plan *, which the owner frees, also after a failure. The first three share a type. */
extern const struct setting_type config_members;
extern const struct setting_type config_loop;
extern const struct setting_type config_route;
extern const struct setting_type config_each;

/* Checks what one agent cannot tell: that its members exist, nest within the limit and without a
 * cycle, and give the fields that it needs. Sets `has_handoff`. `node` is the mapping that `agents`
 * was read from. */
bool config_check_members(const struct config_node *node, const struct list *agents,
                          struct error *error);
