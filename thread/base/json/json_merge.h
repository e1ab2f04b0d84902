/* Three-way merge of JSON values. NULL stands for a value that is absent. */
#pragma once

#include "base/json/json.h"

/* Makes the change from `base` to `edited` in `current`, which has also come from `base`. Objects
 * merge by key, and arrays by their elements' `id` or else their values. Where both have changed
 * one value, `edited` wins, but rival elements are both kept; where one has removed what the other
 * has changed, it stays. The caller frees the result. */
cJSON *json_merge(const cJSON *base, const cJSON *current, const cJSON *edited);

/* How many values were added, removed or replaced on the way from `base` to `edited`. */
size_t json_merge_distance(const cJSON *base, const cJSON *edited);
