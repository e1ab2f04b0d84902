#include "gateway/config/plans.h"

#include <inttypes.h>

#include "base/limits.h"
#include "base/memory.h"
#include "base/text.h"
#include "core/state/plan.h"
#include "gateway/config/values.h"

enum {
    ROUNDS_DEFAULT = 3,
    ROUNDS_MAX = 100,
};

static bool check_name(const struct config_node *node, struct error *error)
{
    return node->kind == CONFIG_SCALAR ||
           config_node_fail(node, error, "must be the name of an agent under \"agents\"");
}

static bool read_member(const struct config_node *node, void *members, struct error *error)
{
    if (!check_name(node, error))
        return false;
    list_append(members, memory_copy_string(node->text));
    return true;
}

static bool read_members(const struct config_node *node, void *members, struct error *error)
{
    if (node->kind != CONFIG_SEQUENCE || node->children.count == 0)
        return config_node_fail(node, error, "must be a list of agents, as in [author, reviewer]");
    if ((int64_t)node->children.count > limits.fan_out)
        return config_node_fail(node, error, "may have %" PRId64 " members (limits.fanOut)",
                                limits.fan_out);
    return setting_each(node, CONFIG_SEQUENCE, read_member, members, error);
}

static bool read_route(const struct config_node *node, void *routes, struct error *error)
{
    if (!check_name(node, error))
        return false;
    json_set_string(routes, node->key, node->text);
    return true;
}

static bool read_routes(const struct config_node *node, void *field, struct error *error)
{
    cJSON *routes = *(cJSON **)field = cJSON_CreateObject();
    if (node->kind != CONFIG_MAPPING || node->children.count == 0)
        return config_node_fail(node, error,
                                "must map the field's values to agents, as in {refund: billing}");
    return setting_each(node, CONFIG_MAPPING, read_route, routes, error);
}

static bool read_rounds(const struct config_node *node, void *field, struct error *error)
{
    return config_read_integer(node, 1, ROUNDS_MAX, field, error);
}

static bool read_width(const struct config_node *node, void *field, struct error *error)
{
    return config_read_integer(node, 1, (int)limits.fan_out, field, error);
}

#define PLAN(field) offsetof(struct plan, field)

static const struct setting loop_keys[] = {
    {"steps", read_members, PLAN(members), true},
    {"until", config_read_filled, PLAN(field), true},
    {"max", read_rounds, PLAN(count_max), false},
    {0},
};

static const struct setting route_keys[] = {
    {"by", read_member, PLAN(members), true},
    {"field", config_read_filled, PLAN(field), true},
    {"to", read_routes, PLAN(routes), true},
    {"handoff", config_read_boolean, PLAN(hands_off), false},
    {0},
};

static const struct setting each_keys[] = {
    {"of", config_read_filled, PLAN(field), true},
    {"agent", read_member, PLAN(members), true},
    {"max", read_width, PLAN(count_max), false},
    {0},
};

bool config_read_plan(const struct config_node *node, void *field, struct error *error)
{
    struct plan *plan = *(struct plan **)field = memory_allocate(sizeof *plan);
    while (!text_equal(plan_kind_name(plan->kind), node->key))
        plan->kind++;
    switch (plan->kind) {
    case PLAN_LOOP:
        plan->count_max = ROUNDS_DEFAULT;
        return setting_read(node, loop_keys, plan, error);
    case PLAN_EACH:
        plan->count_max = limits.fan_out;
        return setting_read(node, each_keys, plan, error);
    case PLAN_ROUTE:
        return setting_read(node, route_keys, plan, error);
    default:
        return read_members(node, &plan->members, error);
    }
}
