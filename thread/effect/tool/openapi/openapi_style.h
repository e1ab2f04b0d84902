/* Writes a value as OpenAPI's `style` and `explode` say. */
#pragma once

#include "base/json/json.h"

enum {
    OPENAPI_STYLE_BYTES_MAX = 4 * 1024 * 1024 /* styles repeat names, so a value can grow a lot */
};

struct openapi_style;

/* How one parameter, or one field of a form, is written. */
struct openapi_format {
    const struct openapi_style *style;
    bool explodes;
    bool is_encoded; /* with percent signs; a header is not */
    bool is_json;    /* the value is first printed as JSON */
};

/* `place` is path, query or header, and `rules` is a Parameter or Encoding Object, or NULL. Returns
 * false if they name a style that this place does not have. */
bool openapi_style_read(struct openapi_format *format, const char *place, const cJSON *rules);

/* Appends `value`, with `name` if the style shows it. An empty array or object appends nothing.
 * Stops soon after `output` has passed OPENAPI_STYLE_BYTES_MAX, which the caller must check. */
void openapi_style_write(struct buffer *output, const struct openapi_format *format,
                         const char *name, const cJSON *value);
