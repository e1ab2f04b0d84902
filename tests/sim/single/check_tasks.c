/* What was opened is closed, and a withheld answer is shown only as its guard has ruled. */
#include "checks.h"
#include "interrupt.h"

static struct account {
    bool is_open; /* for the present turn */
    bool turn_is_open;
    int unclosed_count;
    bool answer_is_allowed;
    const char *review_interrupt_id;
} account;

void check_resource_is_open(const char *name)
{
    SIM_CHECK(CHECK_RESOURCES, !name || account.is_open, "This turn has not opened a %s.", name);
}

static void finish_task(const cJSON *payload)
{
    sim_count(sim_format("%s finished", json_get_string(payload, "task")));
    if (json_get(payload, "resourceId")) {
        SIM_CHECK(CHECK_RESOURCES, !account.is_open, "The turn opens it twice.");
        account.is_open = account.turn_is_open;
        account.unclosed_count++;
    } else if (sim_is(payload, "task", "close")) {
        SIM_CHECK(CHECK_RESOURCES, account.unclosed_count-- > account.is_open, "It is in use.");
    } else if (sim_is(payload, "task", "review")) {
        account.answer_is_allowed = sim_is(payload, "verdict", "allow");
        account.review_interrupt_id = json_get_string(json_get(payload, "interrupt"), "id");
    }
}

static void on_record(const struct journaled *record)
{
    const char *type = record->type;
    if (text_equal(type, "gateway.task_finished")) {
        finish_task(record->payload);
    } else if (text_equal(type, "gateway.turn_started") ||
               text_equal(type, "gateway.turn_resumed")) {
        account.turn_is_open = true;
    } else if (text_equal(type, "gateway.turn_ended")) {
        account.turn_is_open = account.is_open = false;
    } else if (text_equal(type, "gateway.model_started")) {
        account.answer_is_allowed = false;
        account.review_interrupt_id = NULL;
    } else if (text_equal(type, "gateway.answer_accepted")) {
        const char *id = account.review_interrupt_id;
        SIM_CHECK(CHECK_GUARD,
                  account.answer_is_allowed || (id && interrupt_approves(check_winning_answer(id))),
                  "No one has allowed this answer.");
    }
}

static void on_rest(void)
{
    SIM_CHECK(CHECK_RESOURCES, account.unclosed_count == account.is_open, "One is left open.");
}

static void on_end(void)
{
    account = (struct account){0};
}

const struct check check_tasks = {on_record, NULL, on_rest, .end = on_end};
