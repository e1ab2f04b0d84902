/* An attempt starts once, after its intent is stored, with a history that its agent accepts. What
 * the journal keeps of a model's answer is what that one attempt sent. */
#include <inttypes.h>

#include "agents.h"
#include "checks.h"
#include "core/agent/model/prompt.h"
#include "interrupt.h"
#include "ledger.h"

struct intent {
    int64_t offset;
    const char *call_id;                /* NULL for an agent's attempt */
    const struct fake_attempt *attempt; /* NULL until it starts */
};

static struct account {
    struct list intents;
    struct intent *answer; /* the latest of an agent */
    bool is_answered;      /* and nothing has happened since that the agent has not seen */
    int attempt_count;
    int step_count;
} account;

static void fulfil_intent(const struct fake_attempt *attempt)
{
    int64_t offset = attempt->offset;
    LIST_EACH (struct intent, intent, &account.intents) {
        if (intent->offset != offset || !text_equal(intent->call_id, attempt->call_id))
            continue;
        SIM_CHECK(CHECK_INTENT, !intent->attempt, "Intent %" PRId64 " starts twice.", offset);
        intent->attempt = attempt;
        return;
    }
    sim_fail(CHECK_INTENT, "The store has no intent at %" PRId64 ".", offset);
}

static struct intent *add_intent(const struct journaled *record)
{
    struct intent *intent = sim_allocate(sizeof *intent);
    intent->offset = record->offset;
    intent->call_id = json_get_string(record->payload, "toolCallId");
    list_append(&account.intents, intent);
    return intent;
}

static void start_answer(const struct journaled *record)
{
    const struct agent *agent = agent_find(agents_list(), ledger_state()->turn.agent);
    SIM_CHECK(CHECK_RESULT_ONCE, !account.is_answered, "The agent is asked what it has answered.");
    account.answer = add_intent(record);
    account.attempt_count++;
    SIM_CHECK(CHECK_BOUNDS, account.attempt_count <= agent->model.retry.attempts_max,
              "This is attempt %d.", account.attempt_count);
    SIM_CHECK(CHECK_BOUNDS,
              agent->upstream || ledger_state()->turn.is_closing ||
                  account.step_count < agent->steps_max,
              "The turn has had %d answers.", account.step_count);
}

/* An attempt that failed keeps nothing, unless it was cut short on purpose. */
static void check_kept_text(const cJSON *payload, bool keeps)
{
    const char *kept = "";
    JSON_EACH (message, json_get(payload, "messages")) {
        if (sim_is(message, "role", "assistant") && json_get(message, "content"))
            kept = json_get_string(message, "content");
    }
    const struct agent *agent = agent_find(agents_list(), ledger_state()->turn.agent);
    const cJSON *withheld = json_get(payload, "withheld");
    SIM_CHECK(CHECK_GUARD, !kept[0] || !(withheld || agent->guards_answer), "This text is shown.");
    keeps &= withheld || !agent->guards_answer;
    kept = withheld ? json_get_string(withheld, "content") : kept;
    const char *sent = keeps && account.answer->attempt ? account.answer->attempt->text : "";
    SIM_CHECK(CHECK_TRUE_RESULT, ledger_state()->turn.upstream_run_id || text_equal(kept, sent),
              "The journal should keep \"%s\" of this attempt.", sent);
}

static void fail_answer(const cJSON *payload)
{
    check_kept_text(payload, sim_is(payload, "code", "cancelled"));
    if (json_get(payload, "unsent")) {
        SIM_CHECK(CHECK_TRUE_RESULT, !account.answer->attempt, "This attempt was sent.");
        account.attempt_count--;
    }
    if (json_get(payload, "interrupts") || json_get(payload, "fallsBack"))
        account.attempt_count = 0;
}

static void on_record(const struct journaled *record)
{
    const char *type = record->type;
    if (text_equal(type, "gateway.model_started")) {
        start_answer(record);
    } else if (text_equal(type, "gateway.call_started") ||
               text_equal(type, "gateway.task_started")) {
        add_intent(record);
    } else if (text_equal(type, "gateway.model_failed")) {
        fail_answer(record->payload);
    } else if (text_equal(type, "gateway.model_finished")) {
        check_kept_text(record->payload, true);
        account.is_answered = true;
        account.attempt_count = 0;
        account.step_count++;
    } else if (text_equal(type, "gateway.turn_started") ||
               text_equal(type, "gateway.turn_resumed") ||
               text_equal(type, "gateway.turn_closing")) {
        account.is_answered = false;
        account.attempt_count = 0;
        if (text_equal(type, "gateway.turn_started") || json_get(record->payload, "regenerates"))
            account.step_count = 0;
    } else if (text_equal(type, "gateway.call_finished") ||
               text_equal(type, "gateway.turn_steered") ||
               text_equal(type, "gateway.answer_rejected") ||
               text_equal(type, "gateway.interrupt_answered")) {
        account.is_answered = false;
    }
}

static void check_call(const struct prompt *prompt, const struct tool_call *call,
                       const struct message *result)
{
    SIM_CHECK(CHECK_PROMPT, result && text_equal(result->tool_call_id, call->id),
              "%s is not followed by its result.", call->id);
    struct error error;
    cJSON *arguments = json_parse_text(buffer_string(&call->arguments), &error);
    SIM_CHECK(CHECK_PROMPT, cJSON_IsObject(arguments), "%s has no object of arguments.", call->id);
    json_free(arguments);
    if (!check_is_model_call(call->id))
        return;
    SIM_CHECK(CHECK_PROMPT, list_index(&prompt->repairs, result) == SIZE_MAX,
              "The result of %s is made up, though the journal had one.", call->id);
    SIM_CHECK(CHECK_PROMPT, call->provider_data, "%s has lost its provider's data.", call->id);
}

static void check_prompt(const struct prompt *prompt)
{
    const struct message *message;
    for (size_t index = 0; (message = list_at(&prompt->messages, index)); index++) {
        const struct message *next = list_at(&prompt->messages, index + 1);
        SIM_CHECK(CHECK_PROMPT, message->role != ROLE_TOOL, "%s follows no call.", message->id);
        SIM_CHECK(CHECK_PROMPT, !message->open && (message->text.length || message->calls.count),
                  "%s is empty or unfinished.", message->id);
        SIM_CHECK(CHECK_PROMPT,
                  message->role != ROLE_REASONING || (next && next->role == ROLE_ASSISTANT),
                  "The reasoning %s leads to no answer.", message->id);
        LIST_EACH (const struct tool_call, call, &message->calls)
            check_call(prompt, call, list_at(&prompt->messages, ++index));
    }
}

static void check_upstream_input(const char *text)
{
    struct error error;
    cJSON *input = json_parse_text(text, &error);
    struct signal *signal = input ? signal_parse_run(input, "any", RUN_RECONNECTS, &error) : NULL;
    SIM_CHECK(CHECK_PROMPT, signal, "The agent's input is not valid: %s", error.message);
    LIST_EACH (const struct answer, answer, &signal->answers) {
        if (!state_find_question(ledger_state(), answer->interrupt_id)) {
            SIM_CHECK(CHECK_FIRST_ANSWER, text_equal(answer->status, "cancelled"),
                      "The turn of %s has ended, so it must be cancelled.", answer->interrupt_id);
            continue;
        }
        SIM_CHECK(CHECK_FIRST_ANSWER,
                  interrupt_answers_equal(check_winning_answer(answer->interrupt_id), answer->json),
                  "The agent is not given the answer that won %s.", answer->interrupt_id);
    }
    signal_free(signal);
}

static void on_attempt(const struct fake_attempt *attempt)
{
    if (attempt->offset)
        fulfil_intent(attempt);
    if (attempt->performer == &fake_upstream)
        check_upstream_input(attempt->input);
    else if (attempt->prompt)
        check_prompt(attempt->prompt);
}

static void on_end(void)
{
    list_free(&account.intents);
    account = (struct account){0};
}

const struct check check_attempts = {on_record, .end = on_end, .attempt = on_attempt};
