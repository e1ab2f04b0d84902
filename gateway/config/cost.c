#include "gateway/config/cost.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "core/agent/agent.h"
#include "core/cost/price.h"
#include "gateway/auth/auth.h"

enum {
    MONEY_MAX = 9000000 /* Redis's scripts count exactly up to 2^53 billionths */
};

static bool read_money(const struct config_node *node, void *field, struct error *error)
{
    const char *text = node->kind == CONFIG_SCALAR ? node->text : "";
    char *end;
    double amount = strtod(text, &end);
    if (!*text || *end || !(amount >= 0 && amount <= MONEY_MAX))
        return config_node_fail(node, error,
                                "must be a number from 0 to %d, as in 2.50, without a currency",
                                MONEY_MAX);
    *(int64_t *)field = llround(amount * PRICE_NANOS_PER_UNIT);
    return true;
}

static const struct setting_type money = {.name = "money",
                                          .read = read_money,
                                          .scalar =
                                              "{'type':'number','minimum':0,'maximum':9000000}"};

#define PRICE(field) offsetof(struct price, field)

static const struct setting price_keys[] = {
    {"input", &money, PRICE(input_nanos), .required = true, .help = "Tokens of the prompt."},
    {"output", &money, PRICE(output_nanos), .required = true,
     .help = "Tokens of the answer, reasoning included."},
    {"cachedInput", &money, PRICE(cached_input_nanos), .absent = "as `input`",
     .help = "Tokens of the prompt that the provider had cached."},
    {"cacheWriteInput", &money, PRICE(cache_write_input_nanos), .absent = "as `input`",
     .help = "Tokens of the prompt that it has put in its cache."},
    {0},
};

static bool read_price(const struct config_node *node, void *prices, struct error *error)
{
    struct price *price = memory_allocate(sizeof *price);
    list_append(prices, price);
    price->model = memory_copy_string(node->key);
    price->cached_input_nanos = price->cache_write_input_nanos = PRICE_AS_INPUT;
    const char *star = strchr(node->key, '*');
    if (star && star[1])
        return config_node_fail(node, error, "a * may stand only at the end of a model's name");
    return setting_read(node, price_keys, price, error);
}

const struct setting_type config_prices = {
    .values = SETTING_TYPE(.name = "price", .keys = price_keys, .read = read_price)};

static bool check_above_zero(const struct config_node *node, void *field, struct error *error)
{
    return *(int64_t *)field > 0 || config_node_fail(node, error, "must be above 0");
}

static const struct setting amount_keys[] = {
    {"tokens", SETTING_NUMBER(1, INT64_C(1000000000000)), offsetof(struct amount, tokens),
     .absent = "no limit", .help = "Input and output together."},
    {"cost", SETTING_TYPE(.base = &money, .check = check_above_zero),
     offsetof(struct amount, cost_nanos), .absent = "no limit",
     .help = "In the currency of `prices`."},
    {0},
};

static const struct setting_type amount = {.keys = amount_keys};

static const struct setting budget_keys[] = {
    {"day", &amount, offsetof(struct spending, day), .help = "From midnight, UTC."},
    {"month", &amount, offsetof(struct spending, month),
     .help = "From the first of the month, UTC."},
    {0},
};

static const struct setting_type budget = {.name = "budget", .keys = budget_keys};

static bool read_named(const struct config_node *node, void *list, struct error *error)
{
    struct named_budget *named = memory_allocate(sizeof *named);
    list_append(list, named);
    named->name = memory_copy_string(node->key);
    return setting_read_value(node, &budget, &named->limit, error);
}

static const struct setting_type by_name = {.values =
                                                SETTING_TYPE(.base = &budget, .read = read_named)};

#define BUDGETS(field) offsetof(struct budgets, field)

static const struct setting budgets_keys[] = {
    {"user", &budget, BUDGETS(user), .absent = "no limit",
     .help = "The budget of each user, within each tenant."},
    {"tenant", &budget, BUDGETS(tenant), .absent = "no limit",
     .help = "The budget of each tenant, for all its users together."},
    {"users", &by_name, BUDGETS(users),
     .help = "Budgets by a user's id, each in place of `user`. `{}` is no limit."},
    {"tenants", &by_name, BUDGETS(tenants), .help = "The same by a tenant's id."},
    {0},
};

const struct setting_type config_budgets = {.name = "budgets", .keys = budgets_keys};

static bool bounds_cost(const struct spending *general, const struct list *named)
{
    bool bounds = general->day.cost_nanos || general->month.cost_nanos;
    LIST_EACH (const struct named_budget, one, named)
        bounds |= one->limit.day.cost_nanos || one->limit.month.cost_nanos;
    return bounds;
}

static const char *find_unpriced(const struct list *prices, const struct agent_model *model)
{
    for (; model; model = model->fallback) {
        if (model->name && !price_find(prices, model->name))
            return model->name;
    }
    return NULL;
}

static bool check_priced(const struct config_node *node, const struct config *config,
                         struct error *error)
{
    const struct list *prices = &config->cost.prices;
    LIST_EACH (const struct agent, agent, &config->agents) {
        const char *name = find_unpriced(prices, &agent->model);
        if (agent->upstream && !price_find(prices, NULL))
            return config_node_fail(node, error,
                                    "bound the cost, so \"prices\" needs \"*\" for the models that "
                                    "the upstream agent %s may use",
                                    agent->name);
        if (name || (name = find_unpriced(prices, &agent->compaction.model)))
            return config_node_fail(
                node, error, "bound the cost, but \"prices\" has none for the model %s", name);
    }
    return prices->count || config_node_fail(node, error, "bound the cost, which needs \"prices\"");
}

bool config_check_cost(const struct config_node *root, const struct config *config,
                       struct error *error)
{
    const struct config_node *node = config_node_member(root, "budgets");
    const struct budgets *budgets = &config->cost.budgets;
    if (!node || !node->children.count)
        return true;
    if (config->auth.mode != AUTH_REQUIRED)
        return config_node_fail(node, error, "need `auth`, without which there are no users");
    if ((config_node_member(node, "tenant") || budgets->tenants.count) &&
        !auth_has_tenants(&config->auth))
        return config_node_fail(node, error, "include one for tenants, which needs auth.tenant");
    return !(bounds_cost(&budgets->user, &budgets->users) ||
             bounds_cost(&budgets->tenant, &budgets->tenants)) ||
           check_priced(node, config, error);
}

static void free_named(struct list *list)
{
    LIST_EACH (struct named_budget, named, list)
        free(named->name);
    list_free_all(list);
}

void config_free_cost(struct cost_settings *cost)
{
    LIST_EACH (struct price, price, &cost->prices)
        free(price->model);
    list_free_all(&cost->prices);
    free_named(&cost->budgets.users);
    free_named(&cost->budgets.tenants);
}
