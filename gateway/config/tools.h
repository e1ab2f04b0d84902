/* An agent's `tools`: the kinds of tool, and the keys of each. The `webhook` is a tool too. */
#pragma once

#include "gateway/config/setting.h"

/* Appends to a struct list of struct agent_tool. Call config_free_tools(), also after a failure. */
setting_reader config_read_tools;
void config_free_tools(struct list *tools);

/* struct tool *, which the owner of the field frees. */
setting_reader config_read_webhook;
