/* The configuration's `limits`, and the range of each. */
#pragma once

#include "gateway/config/setting.h"

/* Sets the process's `limits` (base/limits.h), and ignores its field. */
setting_reader config_read_limits;

/* int64_t, in bytes. */
setting_reader config_read_size;
