/* The configuration's `limits`, and the range of each. */
#pragma once

#include "gateway/config/parse/setting.h"

/* Sets the process's `limits` (base/limits.h), and ignores its field. */
extern const struct setting_type config_limits;
