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

cJSON *plan_to_json(const struct plan *plan)
{
    cJSON *members = cJSON_CreateArray();
    LIST_EACH (const char, name, &plan->members)
        json_append(members, cJSON_CreateString(name));
    cJSON *json = cJSON_CreateObject();
    json_set_string(json, "kind", kind_names[plan->kind]);
    json_set(json, "members", members);
    json_set_string(json, "field", plan->field);
    json_set_copy(json, "routes", plan->routes);
    if (plan->count_max)
        json_set_integer(json, "max", plan->count_max);
    if (plan->hands_off)
        json_set_boolean(json, "handoff", true);
    return json;
}

struct plan *plan_parse(const cJSON *json)
{
    size_t kind = 0;
    while (kind < COUNT_OF(kind_names) &&
           !text_equal(json_get_string(json, "kind"), kind_names[kind]))
        kind++;
    struct plan *plan = memory_allocate(sizeof *plan);
    *plan = (struct plan){(enum plan_kind)kind,
                          .field = memory_copy_string(json_get_string(json, "field")),
                          .routes = json_copy(json_get(json, "routes")),
                          .count_max = json_get_integer(json, "max", 0),
                          .hands_off = json_get_boolean(json, "handoff", false)};
    JSON_EACH (name, json_get(json, "members")) {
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
