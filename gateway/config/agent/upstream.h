/* An agent's `upstream`: someone else's AG-UI server, in place of a model. */
#pragma once

#include "gateway/config/parse/setting.h"

/* Fills the upstream's fields in a struct agent, which owns them also after a failure. */
extern const struct setting_type config_upstream;
