/* How many replicas of a primary must have a write before it counts. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
    /* In place of a count: as many as the primary has. */
    REPLICAS_ALL = -1,

    /* A primary that is cut off sees its replicas vanish, just as if they had died, while one of
     * them takes its place. By default Sentinel begins that after 30 s, and a cluster after 15 s.
     */
    REPLICAS_PATIENCE_MS = 60000,

    /* A replica that closes its connection while others stay was stopped, or was promoted. In that
     * case the others follow it within seconds. */
    REPLICAS_SHORT_PATIENCE_MS = 5000,
};

/* Zero all but `count`. */
struct replicas {
    int64_t count;            /* that must confirm a write */
    int64_t missing_since_ms; /* when fewer were first present, or 0 */
    bool is_in_doubt;         /* since then, the primary has looked cut off */
};

/* Makes `count` follow the number that are present: up at once, and down when they have been too
 * few for one of the two spans above. */
void replicas_follow(struct replicas *replicas, int64_t present_count, bool may_be_cut_off,
                     int64_t now_ms);
