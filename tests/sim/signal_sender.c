#include "signal_sender.h"

#include <stdlib.h>
#include <string.h>

#include "agents.h"
#include "core/signal/judge.h"
#include "node.h"
#include "sim.h"

struct signal_attempt {
    struct delivery delivery;
    int64_t due_ms;
};

static struct list sent; /* struct errand, one for each attempt */
static struct list on_the_way;

static struct signal_attempt *post(struct request *request, struct store *recipient)
{
    struct signal_attempt *sending = sim_allocate(sizeof *sending);
    sending->delivery =
        (struct delivery){request, .ticket = sim_name("ticket"), .store = recipient};
    sending->due_ms = sim.now_ms + (sim_trouble(10) ? (int64_t)sim_below(4000) : 0);
    list_append(&on_the_way, sending);
    sim_trace("%s is on its way to %s as %s", request->name, recipient->id,
              sending->delivery.ticket);
    return sending;
}

static void start(struct attempt *attempt)
{
    struct task_call call;
    struct error error;
    char *body = core_task_call(attempt->core, fake_task_of(attempt), attempt->store->id, &call);
    cJSON *json = json_parse_stored(body, strlen(body), &error);
    struct signal *signal = json ? signal_parse_stored(json, &error) : NULL;
    SIM_CHECK("what a thread sends is a valid signal", signal, "%s: %s", body, error.message);
    free(body);
    attempt->own = post(requests_create(sim_name("signal"), signal), store_open(call.recipient_id));
    list_append(&sent, attempt->own);
}

static bool is_ready(const struct attempt *attempt)
{
    const struct signal_attempt *sending = attempt->own;
    return sending->delivery.is_judged || sim_trouble(1);
}

static bool step(struct attempt *attempt)
{
    const struct delivery *delivery = &((const struct signal_attempt *)attempt->own)->delivery;
    struct tool_result result = {TOOL_SUCCEEDED, "", RETRY_NONE};
    if (!delivery->is_judged || sim_trouble(10)) {
        result = (struct tool_result){TOOL_FAILED, "the thread did not answer", RETRY_NONE};
        sim_count(delivery->is_judged ? "signal's verdict lost" : "signal given up");
    } else if (delivery->refusal) {
        result = (struct tool_result){TOOL_REFUSED, delivery->refusal, RETRY_NONE};
    }
    core_task_finished(attempt->core, fake_task_of(attempt), &result, NULL, attempt->now_ms);
    return false;
}

const struct performer sender = {"courier", start, step, .is_ready = is_ready};

bool signal_sender_deliver(void)
{
    struct signal_attempt *sending = sim_pick(&on_the_way);
    if (!sending || (sending->due_ms > sim.now_ms && !sim.calm))
        return false;
    list_remove(&on_the_way, sending);
    struct judgement judgement;
    node_receive(&sending->delivery, &judgement);
    judgement_free(&judgement);
    return true;
}

bool signal_sender_repeat(void)
{
    const struct signal_attempt *sending = sim_pick(&sent);
    if (sending)
        post(sending->delivery.request, sending->delivery.store);
    return sending != NULL;
}

void signal_sender_end(void)
{
    LIST_EACH (struct signal_attempt, sending, &sent)
        requests_free(sending->delivery.request);
    list_free(&sent);
    list_free(&on_the_way);
}
