/* The archive, in place of log/archive/archive.h: a map whose calls are slow, may fail with or
 * without effect, and may take effect long after the node that made them has died. */
#pragma once

#include <stdbool.h>

bool bucket_is_idle(void);
void bucket_end(void); /* once the loop is empty */
