/* The configuration's `cors` and `static`: where a front end comes from. */
#pragma once

#include "gateway/config/config.h"
#include "gateway/config/parse/setting.h"

/* Fills the CORS fields of a struct config, which owns them also after a failure. */
extern const struct setting_type config_cors;

/* char *, the path of a folder that exists. */
extern const struct setting_type config_static;

/* Fails if the static folder holds the threads' data or `file`, which may be NULL. */
bool config_check_static(const struct config *config, const char *file, struct error *error);
