/* An agent's `skills`: a folder of folders in the Agent Skills format. */
#pragma once

#include "gateway/config/setting.h"

/* struct agent, whose `instructions` and `tools` have been read. It adds to both. */
setting_reader config_read_skills;
