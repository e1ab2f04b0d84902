/* The node's two clocks. Unlike the loop's, they are right even after the process has stalled. */
#pragma once

#include <stdint.h>

/* Since 1970: for what is stored. */
int64_t clock_wall_ms(void);

/* Never steps: for measuring time within this process. */
int64_t clock_steady_ms(void);
