/* The configuration's `archive`. */
#pragma once

#include "gateway/config/parse/setting.h"

/* Takes the whole struct config, once `redis` has been read. */
extern const struct setting_type config_archive;
