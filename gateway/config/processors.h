/* The keys `streams` and `processors`, which share a struct processor_settings. */
#pragma once

#include "core/stream/processor.h"
#include "gateway/config/parse/setting.h"

extern const struct setting_type config_streams;
extern const struct setting_type config_processors; /* after the other */

/* Also after a failure. */
void config_free_processors(struct processor_settings *settings);
