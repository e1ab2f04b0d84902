/* What is simulated, and what is checked of it. The arrays end with NULL. */
#pragma once

#include <stddef.h>

struct scenario {
    const char *name;
    void (*configure)(void); /* see agents.h */

    /* How many times more the nodes may get done between two requests or faults. */
    size_t pace_max;
    const struct check *const *checks;

    /* Checks pass for nothing if a range of this many seeds no longer gets to their situations. */
    size_t seeds_for_coverage;
    const char *const *situations;
};

extern const struct scenario single_scenario, family_scenario;
