#include "core/state/plan.h"

#include <stdlib.h>

#include "base/memory.h"
#include "base/text.h"

static const char *const kind_names[] = {
    [PLAN_SEQUENCE] = "sequence", [PLAN_PARALLEL] = "parallel", [PLAN_RACE] = "race",
    [PLAN_LOOP] = "loop",         [PLAN_ROUTE] = "route",       [PLAN_EACH] = "each"};

const char *plan_kind_name(enum plan_kind kind)
{
    return kind_names[kind];
}

bool plan_reads_field(const struct plan *plan)
{
    return plan->kind == PLAN_LOOP || plan->kind == PLAN_ROUTE || plan->kind == PLAN_EACH;
}

struct plan *plan_parse(const struct record *record)
{
    size_t kind = 0;
    while (kind < COUNT_OF(kind_names) && !text_equal(record->plan_started.kind, kind_names[kind]))
        kind++;
    struct plan *plan = memory_allocate(sizeof *plan);
    *plan = (struct plan){
        (enum plan_kind)kind, .field = memory_copy_string(record->plan_started.field),
        .routes = json_copy(record->plan_started.routes), .count_max = record->plan_started.max,
        .hands_off = record->plan_started.handoff};
    JSON_EACH (name, record->plan_started.members) {
        if (cJSON_IsString(name))
            list_append(&plan->members, memory_copy_string(name->valuestring));
    }
    if (kind < COUNT_OF(kind_names) && plan->members.count &&
        (plan->field || !plan_reads_field(plan)))
        return plan;
    plan_free(plan);
    return NULL;
}

const char *plan_find_route(const struct plan *plan, const cJSON *value)
{
    char *key = json_print_bare(value);
    const char *agent = json_get_string(plan->routes, key);
    free(key);
    return agent;
}

void plan_free(struct plan *plan)
{
    if (!plan)
        return;
    list_free_all(&plan->members);
    free(plan->field);
    json_free(plan->routes);
    free(plan);
}
