/* A tool that always gives the same result, for demos and front-end work. */
#pragma once

#include "effect/tool/tool.h"

/* Copies `result`, which is text (base/text.h). */
struct tool *fixed_tool_create(const char *result);
