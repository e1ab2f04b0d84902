/* A `model`: the APIs, and the keys of each. */
#pragma once

#include "core/agent/agent.h"
#include "gateway/config/parse/setting.h"

/* struct agent_model. Call config_free_model(), also after a failure. */
extern const struct setting_type config_model;
void config_free_model(struct agent_model *model);
