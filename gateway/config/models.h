/* An agent's `model`: the APIs, and the keys of each. */
#pragma once

#include "gateway/config/setting.h"

/* Fills the model's fields in a struct agent, which owns them also after a failure. */
setting_reader config_read_model;
