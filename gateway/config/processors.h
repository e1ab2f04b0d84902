/* The keys `streams` and `processors`, which share a struct processor_settings. */
#pragma once

#include "core/stream/processor.h"
#include "gateway/config/setting.h"

setting_reader config_read_streams;
setting_reader config_read_processors; /* after the other */

/* Also after a failure. */
void config_free_processors(struct processor_settings *settings);
