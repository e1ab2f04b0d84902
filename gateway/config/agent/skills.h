/* An agent's `skills`: a folder of folders in the Agent Skills format. */
#pragma once

#include "gateway/config/parse/setting.h"

/* struct agent, whose `instructions` and `tools` have been read. It adds to both. */
extern const struct setting_type config_skills;
