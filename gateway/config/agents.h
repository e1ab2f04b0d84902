/* The configuration's `agents`. */
#pragma once

#include "gateway/config/setting.h"

/* Both append to a struct list of struct agent. Call config_free_agents(), also after a failure.
 * The second makes the agent `default` from the URL that --upstream gives. */
setting_reader config_read_agents;
bool config_add_upstream_agent(struct list *agents, const char *url, struct error *error);

void config_free_agents(struct list *agents);
