#include "node/gate.h"

#include <inttypes.h>

#include "base/limits.h"
#include "log/tally.h"

bool gate_check_open(const struct node *node, struct error *error)
{
    return !node->draining || error_set(error, "draining", "this node is shutting down");
}

static bool check_room(const struct node *node, struct error *error)
{
    return node->model_call_count < limits.model_calls ||
           error_set(error, "overloaded",
                     "this node has %" PRId64 " model calls in flight (limits.modelCalls)",
                     limits.model_calls);
}

static bool check_rate(int64_t count, int64_t remaining_ms, struct error *error)
{
    if (count == 0)
        return error_set(error, "store_unavailable", "Redis is unavailable");
    if (count <= limits.turns_per_minute)
        return true;
    error_set(error, "rate_limited",
              "a user may start %" PRId64 " turns in a minute (limits.turnsPerMinute)",
              limits.turns_per_minute);
    error->retry_after_s = (int)((remaining_ms + 999) / 1000);
    return false;
}

static void on_counted(void *context, int64_t count, int64_t remaining_ms)
{
    struct gate *gate = context;
    struct error error;
    bool passes = check_rate(count, remaining_ms, &error);
    gate->tally = NULL;
    gate->decided(gate->context, passes ? NULL : &error);
}

void gate_ask(struct gate *gate, struct node *node, const struct sender *sender,
              void (*decided)(void *context, const struct error *refusal), void *context)
{
    struct error error;
    *gate = (struct gate){NULL, decided, context};
    if (!gate_check_open(node, &error) || !check_room(node, &error))
        decided(context, &error);
    else if (sender->is_operator)
        decided(context, NULL);
    else if (!(gate->tally =
                   tally_count_turn(store_shards(node->store), sender->user, on_counted, gate)))
        on_counted(gate, 0, 0);
}

void gate_leave(struct gate *gate)
{
    tally_forget(gate->tally);
    gate->tally = NULL;
}
