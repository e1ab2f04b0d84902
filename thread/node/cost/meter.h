/* One call of a model or an upstream agent: its place among `limits.modelCalls`, and what it is
 * charged. A charge is made when the provider has done the work, whether or not the answer is then
 * stored, since an attempt that is repeated is also paid for twice. */
#pragma once

#include "core/core.h"
#include "core/cost/budget.h"
#include "node/internal.h"

struct meter;

/* What a call has given so far. Its caller keeps this at hand, since every token changes it. */
struct meter_output {
    size_t bytes;
    bool has_worked;
};

/* Whether the tenant, which may be NULL, may start another. Fails with the code `overloaded`. */
bool meter_check_room(const struct node *node, const char *tenant, struct error *error);

/* Copies what it needs. */
struct meter *meter_start(struct node *node, const char *agent,
                          const struct effect_request *request);

/* Notes work, in case no usage follows it. `text` is NULL for work that shows none. */
void meter_count_output(struct meter_output *output, const char *text);

/* Charge what the model, or an event that ends an upstream agent's run, reports. Either may lack
 * it. */
void meter_charge_model(struct meter *meter, const struct usage *usage);
void meter_charge_upstream(struct meter *meter, const cJSON *event);

/* Frees it. Work for which nothing was reported is charged as an estimate, unless another node
 * `may_resume` the call. Takes NULL. */
void meter_end(struct meter *meter, struct meter_output output, bool may_resume);
