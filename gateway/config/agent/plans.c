#include "gateway/config/agent/plans.h"

#include <inttypes.h>

#include "base/limits.h"
#include "base/memory.h"
#include "base/text.h"
#include "core/state/plan.h"
#include "gateway/config/parse/values.h"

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

static const struct setting_type member = {.base = &config_text, .read = read_member};

static bool read_members(const struct config_node *node, void *names, struct error *error)
{
    if (node->kind != CONFIG_SEQUENCE || node->children.count == 0)
        return config_node_fail(node, error, "must be a list of agents, as in [author, reviewer]");
    if ((int64_t)node->children.count > limits.fan_out)
        return config_node_fail(node, error, "may have %" PRId64 " members (limits.fanOut)",
                                limits.fan_out);
    return setting_each(node, CONFIG_SEQUENCE, &member, names, error);
}

static const struct setting_type member_list = {
    .name = "members", .items = &member, .read = read_members, .schema = "{'minItems':1}"};

static bool read_routes(const struct config_node *node, void *field, struct error *error)
{
    if (node->kind != CONFIG_MAPPING || node->children.count == 0)
        return config_node_fail(node, error,
                                "must map the field's values to agents, as in {refund: billing}");
    LIST_EACH (const struct config_node, route, &node->children)
        if (!check_name(route, error))
            return false;
    return setting_read_value(node, &config_headers, field, error);
}

static const struct setting_type routes = {
    .values = &config_text, .read = read_routes, .schema = "{'type':'object','minProperties':1}"};

static bool read_width(const struct config_node *node, void *field, struct error *error)
{
    return setting_read_value(node, SETTING_NUMBER(1, limits.fan_out), field, error);
}

#define PLAN(field) offsetof(struct plan, field)

static const struct setting loop_keys[] = {
    {"steps", &member_list, PLAN(members), .required = true,
     .help = "A list of the members of one round."},
    {"until", &config_filled, PLAN(field), .required = true,
     .help = "The field of the last one's output that is true when it is done."},
    {"max", SETTING_NUMBER(1, 100), PLAN(count_max), .preset = "3", .help = "The most rounds."},
    {0},
};

static const struct setting route_keys[] = {
    {"by", &member, PLAN(members), .required = true, .help = "The member that chooses."},
    {"field", &config_filled, PLAN(field), .required = true,
     .help = "The field of its output that has its choice."},
    {"to", &routes, PLAN(routes), .required = true,
     .help = "A member for each value of that field."},
    {"handoff", &config_boolean, PLAN(hands_off), .preset = "false",
     .help = "Both members get the conversation, and not only the request."},
    {0},
};

static const struct setting each_keys[] = {
    {"of", &config_filled, PLAN(field), .required = true,
     .help = "A field of the preceding member's output that is an array."},
    {"agent", &member, PLAN(members), .required = true, .help = "The member for each item."},
    {"max", SETTING_TYPE(.base = &config_count, .read = read_width), PLAN(count_max),
     .absent = "`limits.fanOut`", .help = "How many items are worked on at once."},
    {0},
};

static bool read_plan(const struct config_node *node, void *field, struct error *error)
{
    struct plan *plan = *(struct plan **)field = memory_allocate(sizeof *plan);
    while (!text_equal(plan_kind_name(plan->kind), node->key))
        plan->kind++;
    switch (plan->kind) {
    case PLAN_LOOP:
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

const struct setting_type config_members = {.base = &member_list, .read = read_plan};
const struct setting_type config_loop = {.name = "loop", .keys = loop_keys, .read = read_plan};
const struct setting_type config_route = {.name = "route", .keys = route_keys, .read = read_plan};
const struct setting_type config_each = {.name = "each", .keys = each_keys, .read = read_plan};
