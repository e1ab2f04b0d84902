/* Anthropic's Messages API. */
#pragma once

#include "effect/model/api.h"

#define ANTHROPIC_NAME "anthropic"

extern const struct model_api anthropic_api;
extern const struct model_dialect anthropic_dialect;
