/* A tool call runs only as it was approved, under one key, and gets one result that is true. */
#include <string.h>

#include "agents.h"
#include "checks.h"
#include "interrupt.h"
#include "ledger.h"

struct planned_call {
    const char *id;
    const char *name;
    const char *arguments;
    bool is_from_model;
    bool is_clients;
    const char *key;
    const char *interrupt_id;      /* the latest */
    const char *guarded_arguments; /* that its guard has let pass */
    int intent_count;
    int start_count;
    int harmless_count; /* of the starts that certainly did nothing */
    const char *result; /* all that its tool gave, each between bars */
    bool is_finished;
};

static struct list calls;
static struct table keys;

static struct planned_call *find(const char *id)
{
    for (size_t index = calls.count; index-- > 0;) {
        struct planned_call *call = calls.items[index];
        if (text_equal(call->id, id))
            return call;
    }
    return NULL;
}

bool check_is_model_call(const char *call_id)
{
    const struct planned_call *call = find(call_id);
    return call && call->is_from_model;
}

static const struct agent_tool *tool_of(const struct planned_call *call)
{
    return agent_find_tool(agent_find(agents_list(), ledger_state()->turn.agent), call->name);
}

static void plan(const cJSON *payload)
{
    const struct state *state = ledger_state();
    const char *id = json_get_string(payload, "toolCallId");
    const struct tool_call *asked = transcript_find_call(&state->transcript, id);
    SIM_CHECK(CHECK_INTENT, asked, "No agent has asked for %s.", id);
    SIM_CHECK(CHECK_RESULT_ONCE, !check_is_model_call(id), "%s is planned again.", id);
    struct planned_call *call = sim_allocate(sizeof *call);
    *call = (struct planned_call){
        .id = id,
        .name = sim_format("%s", asked->name),
        .arguments = sim_format("%s", buffer_string(&asked->arguments)),
        .is_from_model = !state->turn.upstream_run_id,
        .is_clients = json_get_boolean(payload, "client", false),
        .key = json_get_string(payload, "idempotencyKey"),
        .interrupt_id = json_get_string(json_get(payload, "interrupt"), "id"),
    };
    list_append(&calls, call);
    SIM_CHECK(CHECK_KEYS, !call->key || table_add(&keys, call->key), "Another call has this key.");
}

/* Returns the arguments that the call may run with. */
static const char *check_approval(const struct planned_call *call)
{
    if (!tool_of(call)->needs_approval && !call->interrupt_id)
        return call->arguments;
    const cJSON *answer = call->interrupt_id ? check_winning_answer(call->interrupt_id) : NULL;
    SIM_CHECK(CHECK_APPROVAL, interrupt_approves(answer), "No one has approved %s.", call->id);
    const cJSON *edited = json_get(json_get(answer, "payload"), "editedArgs");
    return edited ? sim_print(edited) : call->arguments;
}

static void take_ruling(struct planned_call *call, const cJSON *payload)
{
    call->arguments = check_approval(call);
    if (!sim_is(payload, "verdict", "deny"))
        call->guarded_arguments = call->arguments;
    if (json_get(payload, "interrupt"))
        call->interrupt_id = json_get_string(json_get(payload, "interrupt"), "id");
    SIM_CHECK(CHECK_GUARD, !sim_is(payload, "verdict", "ask") || call->interrupt_id,
              "No one is asked about %s.", call->id);
}

static void intend(struct planned_call *call)
{
    SIM_CHECK(CHECK_RESULT_ONCE, !call->is_finished, "%s already has its result.", call->id);
    SIM_CHECK(CHECK_APPROVAL, tool_of(call), "%s is not to a tool of the server.", call->id);
    const char *arguments = check_approval(call);
    SIM_CHECK(CHECK_GUARD,
              !agent_find(agents_list(), ledger_state()->turn.agent)->guards_tools ||
                  text_equal(call->guarded_arguments, arguments),
              "No guard has seen %s with %s.", call->id, arguments);
    check_resource_is_open(tool_of(call)->resource);
    call->intent_count++;
    SIM_CHECK(CHECK_BOUNDS, call->intent_count <= tool_of(call)->retry.attempts_max,
              "This is attempt %d of %s.", call->intent_count, call->id);
}

static void on_attempt(const struct fake_attempt *attempt)
{
    const char *call_id = attempt->call_id;
    if (!call_id)
        return;
    const char *key = attempt->key, *arguments = attempt->input;
    struct planned_call *call = find(call_id);
    SIM_CHECK(CHECK_INTENT, call, "%s was never planned.", call_id);
    SIM_CHECK(CHECK_RESULT_ONCE, !call->is_finished, "%s already has its result.", call_id);
    SIM_CHECK(CHECK_KEYS, key && text_equal(key, call->key), "%s was planned with %s.", call_id,
              call->key);
    const char *allowed = check_approval(call);
    SIM_CHECK(CHECK_APPROVAL, text_equal(arguments, allowed), "%s may run only with %s.", call_id,
              allowed);
    if (call->start_count++)
        sim_count("tool started again");
    if (call->interrupt_id)
        sim_count("approved tool started");
}

static void on_tool_end(const struct fake_attempt *attempt, const char *result)
{
    struct planned_call *call = find(attempt->call_id);
    call->harmless_count += !result;
    if (result)
        call->result = sim_format("%s|%s|", call->result ? call->result : "", result);
}

static const struct message *find_result(const struct request *request, const char *call_id)
{
    LIST_EACH (const struct message, message, &request->signal->messages) {
        if (text_equal(message->tool_call_id, call_id))
            return message;
    }
    return NULL;
}

static bool is_among_client_results(const struct request *request, const char *call_id,
                                    const char *content)
{
    LIST_EACH (const struct message, message, &request->signal->messages) {
        if (text_equal(message->tool_call_id, call_id) && text_equal(message->text.data, content))
            return true;
    }
    return false;
}

/* The gateway's own results are JSON, and those of the fake tools and clients are not. */
static void check_status(const struct planned_call *call, const cJSON *status)
{
    bool is_unknown = sim_is(status, "code", "tool_outcome_unknown");
    SIM_CHECK(CHECK_TRUE_RESULT, is_unknown || call->start_count == call->harmless_count,
              "%s may have taken effect, but its result says that it has not.", call->id);
    const cJSON *answer = call->interrupt_id ? check_winning_answer(call->interrupt_id) : NULL;
    SIM_CHECK(CHECK_TRUE_RESULT,
              !sim_is(status, "status", "denied") || json_get(status, "code") ||
                  !interrupt_approves(answer),
              "%s was approved.", call->id);
}

static void finish(struct planned_call *call, const struct journaled *record)
{
    SIM_CHECK(CHECK_RESULT_ONCE, !call->is_finished, "%s gets a second result.", call->id);
    call->is_finished = true;
    const char *content = json_get_string(json_get(record->payload, "message"), "content");
    struct error error;
    cJSON *status = json_parse_text(content, &error);
    if (status) {
        check_status(call, sim_keep(status));
    } else if (call->is_clients) {
        SIM_CHECK(CHECK_TRUE_RESULT,
                  record->request && is_among_client_results(record->request, call->id, content),
                  "The client did not send this for %s.", call->id);
        sim_count("client result taken");
    } else {
        SIM_CHECK(CHECK_TRUE_RESULT,
                  call->result && strstr(call->result, sim_format("|%s|", content)),
                  "The tool did not answer %s with this.", call->id);
    }
}

static void on_record(const struct journaled *record)
{
    const char *type = record->type;
    const char *id = json_get_string(record->payload, "toolCallId");
    if (text_equal(type, "gateway.call_planned")) {
        plan(record->payload);
    } else if (text_equal(type, "gateway.task_finished") &&
               sim_is(record->payload, "task", "guard")) {
        take_ruling(find(json_get_string(record->payload, "subject")), record->payload);
    } else if (id && !ledger_state()->turn.withheld) {
        struct planned_call *call = find(id);
        SIM_CHECK(CHECK_INTENT, call, "%s was never planned.", id);
        if (text_equal(type, "gateway.call_started"))
            intend(call);
        else if (text_equal(type, "gateway.call_finished"))
            finish(call, record);
    } else if (text_equal(type, "gateway.turn_ended") ||
               text_equal(type, "gateway.model_started")) {
        /* An upstream agent may be handed its calls back as they are. */
        LIST_EACH (struct planned_call, call, &calls) {
            SIM_CHECK(CHECK_PROMPT, call->is_finished || !call->is_from_model,
                      "%s is left without a result.", call->id);
            call->is_finished = true;
        }
    }
}

static void on_verdict(const struct request *request, const struct verdict *verdict)
{
    if (verdict->kind == VERDICT_REFUSED || request->signal->mode == RUN_ONLY_CONNECTS)
        return;
    LIST_EACH (const struct planned_call, call, &calls) {
        const struct message *result =
            call->is_clients && !call->is_finished ? find_result(request, call->id) : NULL;
        SIM_CHECK(CHECK_SIGNALS,
                  !result || transcript_find(&ledger_state()->transcript, result->id),
                  "%s has the result of %s, which is still awaited.", request->name, call->id);
    }
}

static void on_end(void)
{
    list_free(&calls);
    table_free(&keys);
}

const struct check check_calls = {on_record, on_verdict, NULL, on_end, on_attempt, on_tool_end};
