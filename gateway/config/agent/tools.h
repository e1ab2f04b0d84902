/* An agent's `tools`: the kinds of tool, and the keys of each. The `webhook` is a tool too. */
#pragma once

#include "core/agent/agent.h"
#include "gateway/config/parse/setting.h"

/* Appends to a struct list of struct agent_tool. Call config_free_tools(), also after a failure. */
extern const struct setting_type config_tools;
void config_free_tool(struct agent_tool *tool); /* takes NULL */
void config_free_tools(struct list *tools);

/* struct tool *, which the owner of the field frees. */
extern const struct setting_type config_webhook;

/* Who approves and guards a call, for a table whose target is or starts with a struct agent_tool.
 */
extern const struct setting config_policy_keys[];

/* Gives a zeroed tool its name and defaults, and frees all that one points to. */
void config_tool_initialize(struct agent_tool *tool, const char *name);
void config_tool_release(struct agent_tool *tool);

/* A tool that a key such as `skills` brings, and that only reads. Both take `parameters`, a schema
 * of our own, and `tool` over. The second appends it, and fails at `node` if the name is taken. */
struct agent_tool *config_tool_create(const char *name, const char *description, cJSON *parameters,
                                      struct tool *tool);
bool config_tool_add(const struct config_node *node, struct list *tools, const char *name,
                     const char *description, cJSON *parameters, struct tool *tool,
                     struct error *error);
