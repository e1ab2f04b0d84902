#include "runner/gate.h"

#include <inttypes.h>

#include "base/limits.h"
#include "store/query.h"

bool gate_check_open(const struct runner *runner, struct error *error)
{
    return !runner->draining || error_set(error, "draining", "this node is shutting down");
}

static bool check_room(const struct runner *runner, struct error *error)
{
    return runner->model_call_count < limits.model_calls ||
           error_set(error, "overloaded",
                     "this node has %" PRId64 " model calls in flight (limits.modelCalls)",
                     limits.model_calls);
}

static bool check_rate(const cJSON *result, struct error *error)
{
    if (!result)
        return error_set(error, "store_unavailable", "Redis is unavailable");
    if (json_get_integer(result, "count", 0) <= limits.turns_per_minute)
        return true;
    error_set(error, "rate_limited",
              "a user may start %" PRId64 " turns in a minute (limits.turnsPerMinute)",
              limits.turns_per_minute);
    error->retry_after_s = (int)((json_get_integer(result, "remainingMs", 0) + 999) / 1000);
    return false;
}

static void on_counted(void *context, cJSON *result)
{
    struct gate *gate = context;
    struct error error;
    bool passes = check_rate(result, &error);
    json_free(result);
    gate->query = NULL;
    gate->decided(gate->context, passes ? NULL : &error);
}

void gate_ask(struct gate *gate, struct runner *runner, const struct sender *sender,
              void (*decided)(void *context, const struct error *refusal), void *context)
{
    struct error error;
    *gate = (struct gate){NULL, decided, context};
    if (!gate_check_open(runner, &error) || !check_room(runner, &error))
        decided(context, &error);
    else if (sender->is_operator)
        decided(context, NULL);
    else if (!(gate->query =
                   query_count_turn(store_shards(runner->store), sender->user, on_counted, gate)))
        on_counted(gate, NULL);
}

void gate_leave(struct gate *gate)
{
    query_forget(gate->query);
    gate->query = NULL;
}
