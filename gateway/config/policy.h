/* What every kind of tool has: who approves and guards a call, and how it is retried. */
#pragma once

#include "core/agent/agent.h"
#include "gateway/config/hooks.h"
#include "gateway/config/values.h"

/* Rows for a table whose target is, or starts with, a struct agent_tool. */
/* clang-format off */
#define CONFIG_POLICY_KEYS                                                                         \
    {"needsApproval", config_read_approval, 0, false},                                             \
    {"approvalTimeout", config_read_approval_timeout, 0, false},                                   \
    {"guard", config_read_hook, offsetof(struct agent_tool, guard), false},                        \
    {"retry", config_read_retry, offsetof(struct agent_tool, retry), false}
/* clang-format on */

setting_reader config_read_approval;
setting_reader config_read_approval_timeout;

/* Gives a zeroed tool its defaults, and frees all that one points to. */
void config_tool_initialize(struct agent_tool *tool);
void config_tool_release(struct agent_tool *tool);

/* Appends a tool that a key such as `skills` brings. Takes `parameters`, a schema of our own, and
 * `tool` over. Fails at `node` if the name is taken. */
bool config_tool_add(const struct config_node *node, struct list *tools, const char *name,
                     const char *description, cJSON *parameters, struct tool *tool,
                     struct error *error);
