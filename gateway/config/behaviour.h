/* The keys that shape an agent's turns. Each reader takes the struct agent. */
#pragma once

#include "gateway/config/setting.h"

setting_reader config_read_when_busy;
setting_reader config_read_output;
setting_reader config_read_repairs;
setting_reader config_read_compaction;
setting_reader config_read_state; /* after `tools`, to which it adds one */
