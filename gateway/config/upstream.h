/* An agent's `upstream`: someone else's AG-UI server, in place of a model. */
#pragma once

#include "gateway/config/setting.h"

/* Fills the upstream's fields in a struct agent, which owns them also after a failure. */
setting_reader config_read_upstream;
