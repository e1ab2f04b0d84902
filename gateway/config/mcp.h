/* An agent's `mcp`: the servers whose tools it may call. */
#pragma once

#include "gateway/config/setting.h"

setting_reader config_read_mcp; /* a list of struct agent_server */

/* Also after a failure. */
void config_free_mcp(struct list *servers);
