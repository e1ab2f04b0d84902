#include "redis/replicas.h"

#include <inttypes.h>

#include "base/system/log.h"

void replicas_follow(struct replicas *replicas, int64_t present_count, bool may_be_cut_off,
                     int64_t now_ms)
{
    if (present_count < replicas->count) {
        if (!replicas->missing_since_ms)
            replicas->missing_since_ms = now_ms;
        replicas->is_in_doubt |= may_be_cut_off || present_count == 0;
        int patience_ms = replicas->is_in_doubt ? REPLICAS_PATIENCE_MS : REPLICAS_SHORT_PATIENCE_MS;
        if (now_ms - replicas->missing_since_ms < patience_ms)
            return;
        log_warning("a replica of Redis has been away for %d s; signals and tools now wait for "
                    "%" PRId64 " replicas, until it is back",
                    patience_ms / 1000, present_count);
    }
    replicas->count = present_count;
    replicas->missing_since_ms = 0;
    replicas->is_in_doubt = false;
}
