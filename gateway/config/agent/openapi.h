/* The kind of tool that is a whole service, described by an OpenAPI file. */
#pragma once

#include "gateway/config/parse/setting.h"

/* The parts of a struct setting_kind whose target is a struct agent_tool. */
extern const struct setting config_openapi_keys[];
setting_reader config_create_openapi;
