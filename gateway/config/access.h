/* Which agents users may see and ask directly. */
#pragma once

#include "base/list.h"

/* Sets `is_closed` on each agent that `access` keeps for operators or through which a user could
 * skip an approval or a guard. The agents must have passed config_check_members(). */
void config_close_agents(const struct list *agents);
