#include "base/timestamp.h"

#include <stdio.h>
#include <time.h>

void timestamp_format(char text[TIMESTAMP_BYTES], int64_t time_ms)
{
    time_t seconds = time_ms / 1000;
    struct tm parts;
    size_t length = strftime(text, TIMESTAMP_BYTES, "%FT%T", gmtime_r(&seconds, &parts));
    snprintf(text + length, TIMESTAMP_BYTES - length, ".%03dZ", (int)(time_ms % 1000));
}
