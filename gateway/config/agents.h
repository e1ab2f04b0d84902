/* The configuration's `agents`. */
#pragma once

#include "gateway/config/setting.h"

/* Appends to a struct list of struct agent. Call config_free_agents(), also after a failure. */
setting_reader config_read_agents;
void config_free_agents(struct list *agents);
