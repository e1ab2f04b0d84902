/* What a model reads of the result of `tools/call`. */
#pragma once

#include "core/report.h"

/* Appends to `text`. The outcome is TOOL_SUCCEEDED or TOOL_REFUSED. */
enum tool_outcome mcp_result_read(const cJSON *result, struct buffer *text);
