#include "node/cost/meter.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/limits.h"
#include "base/memory.h"
#include "base/system/metrics.h"
#include "base/text.h"
#include "core/agent/model/prompt_size.h"
#include "log/usage/usage_ledger.h"

enum {
    BYTES_PER_TOKEN = 4, /* of English */
    TENANT_CALLS_PER_FREE_PLACE = 3,
};

struct meter {
    struct node *node;
    char *user, *tenant, *agent, *model;
    size_t input_bytes;
    bool was_reported;
};

/* Alone, a tenant gets three quarters of the places. Each that joins it leaves some for the next.
 */
bool meter_check_room(const struct node *node, const char *tenant, struct error *error)
{
    int64_t free_count = limits.model_calls - node->model_call_count;
    const int64_t *own_count = tenant ? table_get(&node->tenant_call_counts, tenant) : NULL;
    if (free_count <= 0)
        return error_set(error, "overloaded",
                         "this node has %" PRId64 " model calls in flight (limits.modelCalls)",
                         limits.model_calls);
    return !own_count || *own_count < TENANT_CALLS_PER_FREE_PLACE * (free_count - 1) ||
           error_set(
               error, "overloaded",
               "this tenant has its share of the node's model calls in flight (limits.modelCalls)");
}

static void count_calls(const struct meter *meter, int change)
{
    struct table *counts = &meter->node->tenant_call_counts;
    meter->node->model_call_count += change;
    metrics_add(METRIC_MODEL_CALLS, NULL, change);
    if (!meter->tenant)
        return;
    int64_t *count = table_get(counts, meter->tenant);
    if (!count)
        table_put(counts, meter->tenant, count = memory_allocate(sizeof *count));
    if ((*count += change) == 0) {
        table_remove(counts, meter->tenant);
        free(count);
    }
}

struct meter *meter_start(struct node *node, const char *agent,
                          const struct effect_request *request)
{
    struct meter *meter = memory_allocate(sizeof *meter);
    *meter = (struct meter){node, memory_copy_string(request->owner),
                            memory_copy_string(request->tenant), memory_copy_string(agent),
                            .model = memory_copy_string(request->model_name)};
    if (request->model)
        meter->input_bytes = request->prompt.stable_bytes + prompt_size(&request->prompt);
    count_calls(meter, 1);
    return meter;
}

void meter_count_output(struct meter_output *output, const char *text)
{
    output->has_worked = true;
    output->bytes += text ? strlen(text) : 0;
}

static void charge(struct meter *meter, const cJSON *usage, bool is_estimate)
{
    const struct cost_settings *cost = meter->node->settings.cost;
    meter->was_reported = true;
    if (!cost)
        return;
    struct charge charge = {{meter->user, meter->tenant},
                            meter->agent,
                            json_get_string(usage, "model"),
                            .retention_ms = cost->retention_ms};
    price_measure(&cost->prices, usage, is_estimate, charge.measures);
    usage_ledger_charge(meter->node->ledger, &charge);
}

static void charge_counts(struct meter *meter, const struct usage *usage, bool is_estimate)
{
    cJSON *entry = usage_to_json(usage, NULL, meter->model);
    if (entry)
        charge(meter, entry, is_estimate);
    json_free(entry);
}

void meter_charge_model(struct meter *meter, const struct usage *usage)
{
    charge_counts(meter, usage, false);
}

void meter_charge_upstream(struct meter *meter, const cJSON *event)
{
    const char *type = json_get_string(event, "type");
    cJSON *totals = NULL;
    if (!text_equal(type, "RUN_FINISHED") && !text_equal(type, "RUN_ERROR"))
        return;
    JSON_EACH (entry, json_get(event, "usage"))
        usage_add(&totals, entry);
    JSON_EACH (total, totals)
        charge(meter, total, false);
    json_free(totals);
}

static int64_t estimate_tokens(size_t bytes)
{
    return (int64_t)((bytes + BYTES_PER_TOKEN - 1) / BYTES_PER_TOKEN);
}

/* Providers report at the very end, so without this a Stop just before it would make a call free.
 */
void meter_end(struct meter *meter, struct meter_output output, bool may_resume)
{
    if (!meter)
        return;
    if (output.has_worked && !meter->was_reported && !may_resume) {
        struct usage usage = USAGE_UNKNOWN;
        usage.input_tokens = estimate_tokens(meter->input_bytes);
        usage.output_tokens = estimate_tokens(output.bytes);
        charge_counts(meter, &usage, true);
    }
    count_calls(meter, -1);
    free(meter->user);
    free(meter->tenant);
    free(meter->agent);
    free(meter->model);
    free(meter);
}
