#include "core/retry.h"

#include <math.h>

int64_t retry_next_ms(const struct retry_policy *policy, int attempts, int64_t first_started_ms,
                      int64_t now_ms, int64_t retry_after_ms)
{
    if (attempts >= policy->attempts_max || retry_after_ms == RETRY_NEVER)
        return RETRY_NONE;
    double backoff_ms =
        (double)policy->initial_interval_ms * pow(policy->exponentiation_factor, attempts - 1);
    int64_t wait_ms = retry_after_ms;
    if (wait_ms == RETRY_NONE)
        wait_ms = (int64_t)fmin(backoff_ms, (double)policy->interval_max_ms);
    if (policy->duration_max_ms && now_ms + wait_ms > first_started_ms + policy->duration_max_ms)
        return RETRY_NONE;
    return now_ms + wait_ms;
}

bool retry_is_far_off(const struct retry_policy *policy, int64_t retry_after_ms)
{
    return retry_after_ms > policy->interval_max_ms;
}
