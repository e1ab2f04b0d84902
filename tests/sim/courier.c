#include "courier.h"

#include <stdlib.h>
#include <string.h>

#include "agents.h"
#include "core/judge.h"
#include "node.h"
#include "sim.h"

struct errand {
    struct delivery delivery;
    int64_t due_ms;
};

static struct list sent; /* struct errand, one for each attempt */
static struct list on_the_way;

static struct errand *post(struct request *request, struct store *recipient)
{
    struct errand *errand = sim_allocate(sizeof *errand);
    errand->delivery = (struct delivery){request, .ticket = sim_name("ticket"), .store = recipient};
    errand->due_ms = sim.now_ms + (sim_trouble(10) ? (int64_t)sim_below(4000) : 0);
    list_append(&on_the_way, errand);
    sim_trace("%s is on its way to %s as %s", request->name, recipient->id,
              errand->delivery.ticket);
    return errand;
}

static void start(struct attempt *attempt)
{
    struct task_call call;
    struct error error;
    char *body = core_task_call(attempt->core, fake_task_of(attempt), attempt->store->id, &call);
    cJSON *json = json_parse_stored(body, strlen(body), &error);
    struct signal *signal = json ? signal_parse_stored(json, &error) : NULL;
    SIM_CHECK("a letter is a valid signal", signal, "%s: %s", body, error.message);
    free(body);
    attempt->own = post(requests_create(sim_name("letter"), signal), store_open(call.recipient_id));
    list_append(&sent, attempt->own);
}

static bool is_ready(const struct attempt *attempt)
{
    const struct errand *errand = attempt->own;
    return errand->delivery.is_judged || sim_trouble(1);
}

static bool step(struct attempt *attempt)
{
    const struct delivery *delivery = &((const struct errand *)attempt->own)->delivery;
    struct tool_result result = {TOOL_SUCCEEDED, "", RETRY_NONE};
    if (!delivery->is_judged || sim_trouble(10)) {
        result = (struct tool_result){TOOL_FAILED, "the thread did not answer", RETRY_NONE};
        sim_count(delivery->is_judged ? "letter's verdict lost" : "letter given up");
    } else if (delivery->refusal) {
        result = (struct tool_result){TOOL_REFUSED, delivery->refusal, RETRY_NONE};
    }
    core_task_finished(attempt->core, fake_task_of(attempt), &result, NULL, attempt->now_ms);
    return false;
}

const struct performer courier = {"courier", start, step, .is_ready = is_ready};

bool courier_deliver(void)
{
    struct errand *errand = sim_pick(&on_the_way);
    if (!errand || (errand->due_ms > sim.now_ms && !sim.calm))
        return false;
    list_remove(&on_the_way, errand);
    struct judgement judgement;
    node_receive(&errand->delivery, &judgement);
    judgement_free(&judgement);
    return true;
}

bool courier_repeat(void)
{
    const struct errand *errand = sim_pick(&sent);
    if (errand)
        post(errand->delivery.request, errand->delivery.store);
    return errand != NULL;
}

void courier_end(void)
{
    LIST_EACH (struct errand, errand, &sent)
        requests_free(errand->delivery.request);
    list_free(&sent);
    list_free(&on_the_way);
}
