/* The checks that span agents. Each works on the nodes, so that an error has its line. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/limits.h"
#include "base/memory.h"
#include "base/table.h"
#include "base/text.h"
#include "core/agent/agent.h"
#include "gateway/config/agent/plans.h"

struct check {
    const struct config_node *node; /* the mapping of all agents */
    const struct list *agents;
    struct list path; /* struct agent: those that led here */
    struct table used;
    struct table done; /* an agent may be reached in very many ways */
    struct error *error;
};

/* Takes `key` over. */
static bool is_done(struct check *check, char *key)
{
    bool is_new = table_add(&check->done, key);
    free(key);
    return !is_new;
}

static const struct config_node *plan_node(const struct check *check, const struct agent *agent,
                                           const char *key)
{
    const struct config_node *node = config_node_member(
        config_node_member(check->node, agent->name), plan_kind_name(agent->plan->kind));
    return key ? config_node_member(node, key) : node;
}

static void add_names(struct list *names, const struct config_node *node)
{
    if (node && node->kind == CONFIG_SCALAR)
        list_append(names, (void *)node);
    for (size_t index = 0; node && index < node->children.count; index++)
        list_append(names, node->children.items[index]);
}

/* Appends the nodes that name the agent's members, in the order in which those run. */
static void list_names(const struct check *check, const struct agent *agent, struct list *names)
{
    const struct config_node *own = config_node_member(check->node, agent->name);
    LIST_EACH (const struct agent_tool, tool, &agent->tools) {
        if (tool->agent)
            add_names(names, config_node_member(
                                 config_node_member(config_node_member(own, "tools"), tool->name),
                                 "agent"));
    }
    if (agent->plan && !plan_reads_field(agent->plan))
        add_names(names, plan_node(check, agent, NULL));
    else if (agent->plan)
        for (const char *const *key = (const char *[]){"steps", "by", "to", "agent", NULL}; *key;
             key++)
            add_names(names, plan_node(check, agent, *key));
}

static bool fail_for_cycle(struct check *check, const struct config_node *name, size_t first)
{
    struct buffer cycle = {0};
    for (const struct agent *agent; (agent = list_at(&check->path, first)); first++)
        buffer_format(&cycle, "%s -> ", agent->name);
    config_node_fail(name, check->error, "makes a cycle: %s%s", cycle.data, name->text);
    buffer_free(&cycle);
    return false;
}

/* Also notes which agents have a handoff. */
static bool check_nesting(struct check *check, struct agent *agent)
{
    if (is_done(check, memory_format("%s at %zu", agent->name, check->path.count)))
        return true;
    agent->has_handoff = agent->plan && agent->plan->hands_off;
    struct list names = {0};
    list_names(check, agent, &names);
    list_append(&check->path, agent);
    bool valid = true;
    for (size_t index = 0; valid && index < names.count; index++) {
        const struct config_node *name = names.items[index];
        struct agent *member = (struct agent *)agent_find(check->agents, name->text);
        table_add(&check->used, name->text);
        if (!member)
            valid = config_node_fail(name, check->error, "there is no agent named %s", name->text);
        else if (list_index(&check->path, member) != SIZE_MAX)
            valid = fail_for_cycle(check, name, list_index(&check->path, member));
        else if ((int64_t)check->path.count > limits.subagent_depth)
            valid = config_node_fail(name, check->error,
                                     "is nested more than %" PRId64 " deep (limits.subagentDepth)",
                                     limits.subagent_depth);
        else
            valid = check_nesting(check, member);
        agent->has_handoff |= agent->plan && member && member->has_handoff;
    }
    list_remove(&check->path, agent);
    list_free(&names);
    return valid;
}

static bool check_values(struct check *check, const struct agent *user, const cJSON *property)
{
    const char *expected = user->plan->kind == PLAN_LOOP   ? "boolean"
                           : user->plan->kind == PLAN_EACH ? "array"
                                                           : NULL;
    const char *type = json_get_string(property, "type");
    if (expected && type && !text_equal(type, expected))
        return config_node_fail(plan_node(check, user, NULL), check->error,
                                "needs \"%s\" to have the type %s", user->plan->field, expected);
    JSON_EACH (value, expected ? NULL : json_get(property, "enum")) {
        if (plan_find_route(user->plan, value))
            continue;
        struct buffer text = {0};
        json_write(&text, value);
        config_node_fail(plan_node(check, user, "to"), check->error,
                         "has no agent for %s, which \"%s\" may be", text.data, user->plan->field);
        buffer_free(&text);
        return false;
    }
    return true;
}

/* Such a schema may have its properties anywhere, so it is taken on trust. */
static bool is_indirect(const cJSON *schema)
{
    return json_get(schema, "$ref") || json_get(schema, "allOf") || json_get(schema, "anyOf") ||
           json_get(schema, "oneOf");
}

static bool check_field(struct check *check, const struct agent *user, const struct agent *source);

/* A composite's output is that of whichever member gives its answer. */
static bool check_field_of_plan(struct check *check, const struct agent *user,
                                const struct plan *plan)
{
    size_t last = plan->members.count - 1;
    size_t answerer = plan->kind == PLAN_LOOP && last > 0 ? last - 1 : last;
    for (size_t index = 0; index <= last && plan->kind != PLAN_ROUTE; index++) {
        if ((plan->kind == PLAN_RACE || index == answerer) &&
            !check_field(check, user, agent_find(check->agents, plan->members.items[index])))
            return false;
    }
    JSON_EACH (route, plan->routes) {
        if (!check_field(check, user, agent_find(check->agents, route->valuestring)))
            return false;
    }
    return true;
}

/* Checks that `source` gives the field that `user` needs. An upstream agent has no schema. */
static bool check_field(struct check *check, const struct agent *user, const struct agent *source)
{
    static const char *const keys[] = {
        [PLAN_LOOP] = "until", [PLAN_ROUTE] = "field", [PLAN_EACH] = "of"};
    const struct config_node *node = plan_node(check, user, keys[user->plan->kind]);
    if (!source)
        return config_node_fail(node, check->error,
                                "needs a member before it: put %s second or later in a sequence",
                                user->name);
    if (is_done(check, memory_format("%s from %s", user->name, source->name)))
        return true;
    if (source->plan && source->plan->kind != PLAN_PARALLEL && source->plan->kind != PLAN_EACH)
        return check_field_of_plan(check, user, source->plan);
    const cJSON *property = json_get(json_get(source->output, "properties"), user->plan->field);
    if (property)
        return check_values(check, user, property);
    return source->upstream || is_indirect(source->output) ||
           config_node_fail(node, check->error, "the agent %s has no \"output\" with the field %s",
                            source->name, user->plan->field);
}

/* `preceding` is the member whose output the agent sees last, or NULL. */
static bool check_fields(struct check *check, const struct agent *agent,
                         const struct agent *preceding)
{
    if (is_done(check, memory_format("%s after %s", agent->name, preceding ? preceding->name : "")))
        return true;
    const struct plan *plan = agent->plan;
    bool is_chain = plan && (plan->kind == PLAN_SEQUENCE || plan->kind == PLAN_LOOP);
    bool valid =
        !plan || !plan->field ||
        check_field(check, agent,
                    plan->kind == PLAN_EACH ? preceding
                                            : agent_find(check->agents, list_last(&plan->members)));
    struct list names = {0};
    list_names(check, agent, &names);
    LIST_EACH (const struct config_node, name, &names) {
        const struct agent *member = agent_find(check->agents, name->text);
        valid = valid && check_fields(check, member, plan ? preceding : NULL);
        preceding = is_chain ? member : preceding;
    }
    list_free(&names);
    return valid;
}

bool config_check_members(const struct config_node *node, const struct list *agents,
                          struct error *error)
{
    struct check check = {node, agents, .error = error};
    bool valid = true;
    LIST_EACH (struct agent, agent, agents)
        valid = valid && check_nesting(&check, agent);
    LIST_EACH (const struct agent, agent, agents)
        valid = valid && (table_get(&check.used, agent->name) || check_fields(&check, agent, NULL));
    list_free(&check.path);
    table_free(&check.used);
    table_free(&check.done);
    return valid;
}
