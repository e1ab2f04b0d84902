/* An AG-UI agent. It writes a whole valid run when it is asked, then sends that through the real
 * intake a few events at a time, and may break off anywhere. One that resumes numbers them. */
#include <stdlib.h>
#include <string.h>

#include "agents.h"
#include "agui/intake/intake.h"
#include "attempt.h"
#include "fleet.h"
#include "replica.h"
#include "sim.h"

/* An interrupt that is about a call has this and the call's id as its own. */
static const char call_interrupt_prefix[] = "may-";

enum {
    LARGE_STATE_BYTES = 4200 /* which is journaled as patches */
};

struct run {
    cJSON *events;
    const char *name; /* in its events' ids */
    const struct run *earlier;
    bool is_resumed;
    size_t sent_count;
    struct intake *intake;
    const cJSON *reading;   /* as its last cursor left it */
    struct replica replica; /* what the agent believes, for its snapshots */
    const char *id_prefix;
    size_t id_count;
};

static const struct run *latest_run;

void fake_upstream_begin(void)
{
    latest_run = NULL;
}

static void add(struct run *run, cJSON *event)
{
    json_append(run->events, event);
    replica_apply(&run->replica, event);
}

static const char *make_id(struct run *run, const char *kind)
{
    return sim_format("%s-%s%zu", run->id_prefix, kind, ++run->id_count);
}

static void add_message(struct run *run, const char *type, const char *id, const char *role)
{
    add(run, sim_json("{'type':'%s_START','messageId':'%s','role':'%s'}", type, id, role));
    bool has_timestamps = sim_chance(30);
    for (size_t count = 1 + sim_below(sim_chance(30) ? 20 : 2); count > 0; count--) {
        cJSON *delta = sim_json("{'type':'%s_CONTENT','messageId':'%s','delta':'%s'}", type, id,
                                sim_name(" word"));
        if (has_timestamps && !sim_chance(10))
            json_set_integer(delta, "timestamp", (int64_t)count);
        add(run, delta);
    }
    add(run, sim_json("{'type':'%s_END','messageId':'%s'}", type, id));
}

static void add_text(struct run *run)
{
    add_message(run, "TEXT_MESSAGE", make_id(run, "text"), "assistant");
}

static void add_reasoning(struct run *run)
{
    const char *id = make_id(run, "thought");
    add(run, sim_json("{'type':'REASONING_START','messageId':'%s'}", id));
    add_message(run, "REASONING_MESSAGE", id, "reasoning");
    add(run, sim_json("{'type':'REASONING_END','messageId':'%s'}", id));
}

static const char *add_call(struct run *run, const char *name)
{
    const char *id = make_id(run, "call");
    cJSON *start =
        sim_json("{'type':'TOOL_CALL_START','toolCallId':'%s','toolCallName':'%s'}", id, name);
    const cJSON *last = list_last(&run->replica.messages);
    if (sim_is(last, "role", "assistant") && sim_chance(50))
        json_set_copy(start, "parentMessageId", json_get(last, "id"));
    else if (sim_chance(70))
        json_set_string(start, "parentMessageId", make_id(run, "caller"));
    add(run, start);
    add(run, sim_json("{'type':'TOOL_CALL_ARGS','toolCallId':'%s','delta':'{}'}", id));
    add(run, sim_json("{'type':'TOOL_CALL_END','toolCallId':'%s'}", id));
    return id;
}

static void add_result(struct run *run, const char *call_id)
{
    add(run, sim_json("{'type':'TOOL_CALL_RESULT','messageId':'%s','toolCallId':'%s',"
                      "'content':'done'}",
                      make_id(run, "result"), call_id));
}

static void add_own_tool(struct run *run)
{
    add_result(run, add_call(run, "search"));
}

static void add_state(struct run *run)
{
    if (sim_chance(50))
        add(run, sim_json("{'type':'STATE_SNAPSHOT','snapshot':{'by':'%s','notes':'%*s'}}",
                          sim_name("agent"), run->id_count % 2 ? LARGE_STATE_BYTES : 0, ""));
    else
        add(run, sim_json("{'type':'STATE_DELTA','delta':[{'op':'%s','path':'/by','value':'%s'}]}",
                          run->id_count % 2 ? "replace" : "add", sim_name("patch")));
}

static void add_activity(struct run *run)
{
    const char *id = make_id(run, "plan");
    add(run, sim_json("{'type':'ACTIVITY_SNAPSHOT','messageId':'%s','activityType':'plan',"
                      "'content':{}}",
                      id));
    add(run, sim_json("{'type':'ACTIVITY_DELTA','messageId':'%s','activityType':'plan',"
                      "'patch':[{'op':'add','path':'/done','value':true}]}",
                      id));
}

static void add_step(struct run *run)
{
    add(run, sim_json("{'type':'STEP_STARTED','stepName':'work'}"));
    add_text(run);
    add(run, sim_json("{'type':'STEP_FINISHED','stepName':'work'}"));
}

static void add_subagent(struct run *run)
{
    const char *id = make_id(run, "subagent");
    add(run, sim_json("{'type':'SUBAGENT_STARTED','subagentRunId':'%s','name':'aide'}", id));
    add_text(run);
    add(run, sim_json("{'type':'SUBAGENT_FINISHED','subagentRunId':'%s'}", id));
}

static void add_snapshot(struct run *run)
{
    cJSON *event = sim_json("{'type':'MESSAGES_SNAPSHOT'}");
    json_set(event, "messages", replica_request_messages(&run->replica));
    add(run, event);
}

static void (*const pieces[])(struct run *run) = {
    add_text,     add_text, add_reasoning, add_own_tool, add_state,
    add_activity, add_step, add_subagent,  add_snapshot,
};

static cJSON *make_interrupts(struct run *run)
{
    cJSON *interrupts = cJSON_CreateArray();
    bool asks_plainly = sim_chance(50);
    /* Some agents use one id for every question. */
    if (asks_plainly)
        json_append(interrupts, sim_json("{'id':'question','reason':'input_required'}"));
    if (!asks_plainly || sim_chance(60)) {
        const char *id = add_call(run, "refund");
        json_append(interrupts, sim_json("{'id':'%s%s','reason':'tool_call','toolCallId':'%s'}",
                                         call_interrupt_prefix, id, id));
    }
    return interrupts;
}

static cJSON *make_outcome(struct run *run)
{
    if (sim_trouble(5))
        return sim_json("{'type':'cancelled'}");
    cJSON *outcome = sim_json("{'type':'success'}");
    const char *pending_id =
        sim_trouble(30) ? add_call(run, sim_chance(85) ? AGENTS_CLIENT_TOOL : "pause") : NULL;
    if (sim_trouble(45)) {
        json_set_string(outcome, "type", "interrupt");
        json_set(outcome, "interrupts", make_interrupts(run));
    } else if (pending_id && sim_chance(50)) {
        json_set(outcome, "pendingToolCallIds", sim_json("['%s']", pending_id));
    }
    return outcome;
}

static void write_run(struct run *run, const cJSON *input)
{
    const char *ids = sim_format("'threadId':'%s','runId':'%s'", json_get_string(input, "threadId"),
                                 json_get_string(input, "runId"));
    add(run, sim_json("{'type':'RUN_STARTED',%s}", ids));
    JSON_EACH (answer, json_get(input, "resume")) {
        const char *id = json_get_string(answer, "interruptId");
        size_t length = strlen(call_interrupt_prefix);
        if (strncmp(id, call_interrupt_prefix, length) == 0 &&
            sim_is(answer, "status", "resolved") && sim_chance(80))
            add_result(run, id + length);
    }
    for (size_t count = sim_below(4); count > 0; count--)
        pieces[sim_below(COUNT_OF(pieces))](run);
    if (sim_trouble(json_is_empty(json_get(input, "resume")) ? 8 : 55)) {
        add(run, sim_json("{'type':'RUN_ERROR','message':'the agent broke'}"));
        return;
    }
    cJSON *finished = sim_json("{'type':'RUN_FINISHED',%s,'usage':[{'inputTokens':5}]}", ids);
    json_set(finished, "outcome", make_outcome(run));
    struct error error;
    if (!sim_trouble(20))
        json_set(finished, "result", json_parse_text(agents_make_output(), &error));
    add(run, finished);
}

static void on_event(void *context, const cJSON *event)
{
    const struct fake_attempt *attempt = context;
    struct event delta;
    if (attempt->is_over)
        return;
    if (event_read(&delta, event) && !delta.json)
        attempt->upstream.delta(attempt->upstream.context, &delta);
    else
        attempt->upstream.event(attempt->upstream.context, event);
}

static void resume(struct fake_attempt *attempt)
{
    char *name;
    size_t sent_count = strtoul(attempt->cursor.event_id, &name, 10);
    const struct run *original = latest_run;
    while (strcmp(original->name, name) != 0)
        original = original->earlier;
    sim_trace("%s resumes at %s", attempt->holding->process->name, attempt->cursor.event_id);
    struct run *run = attempt->own = sim_allocate(sizeof *run);
    *run = (struct run){original->events, original->name, .is_resumed = true,
                        .sent_count = sent_count};
    run->intake = intake_create(sim_name("made"), on_event, attempt);
    intake_restore(run->intake, attempt->cursor.reading);
}

static void start(struct fake_attempt *attempt)
{
    if (attempt->cursor.event_id) {
        resume(attempt);
        return;
    }
    struct error error;
    cJSON *input = json_parse_text(attempt->input, &error);
    SIM_CHECK("the simulation is sound", input, "The agent's input is not JSON: %s",
              attempt->input);
    sim_keep(input);

    struct run *run = attempt->own = sim_allocate(sizeof *run);
    *run = (struct run){sim_keep(cJSON_CreateArray()), sim_name(":run"), .earlier = latest_run};
    latest_run = run;
    /* With the first, an attempt that is repeated writes to the same ids. */
    run->id_prefix = sim_chance(50) ? json_get_string(input, "runId") : sim_name("agent");
    run->intake = intake_create(run->id_prefix, on_event, attempt);
    JSON_EACH (message, json_get(input, "messages"))
        list_append(&run->replica.messages, json_copy(message));
    write_run(run, input);
    replica_free(&run->replica);
}

static void break_off(struct fake_attempt *attempt, const struct run *run)
{
    struct upstream_result result = {.failed = true, .retry_after_ms = RETRY_NONE};
    result.sent = run->sent_count > 0 || sim_chance(40);
    result.transient = sim_chance(80);
    error_set(&result.error, "upstream_truncated", "the connection broke");
    attempt->upstream.finished(attempt->upstream.context, &result);
}

static void check_texts(const struct fake_attempt *attempt, const struct run *run)
{
    const char *text = "";
    JSON_EACH (event, run->events) {
        if (sim_is(event, "type", "TEXT_MESSAGE_CONTENT"))
            text = sim_format("%s%s", text, json_get_string(event, "delta"));
        if (!sim_is(event, "type", "TEXT_MESSAGE_END"))
            continue;
        const struct message *message =
            transcript_find(&attempt->state->transcript, json_get_string(event, "messageId"));
        SIM_CHECK("a resumed run is whole",
                  message && strcmp(buffer_string(&message->text), text) == 0,
                  "The thread should have \"%s\".", text);
        text = "";
    }
    sim_count("run resumed to its end");
}

static void strike(void *context)
{
    (void)context;
    static bool (*const faults[])(void) = {fleet_crash, fleet_stall, fleet_drain};
    if (!sim.calm)
        faults[sim_below(COUNT_OF(faults))]();
}

static void send_cursor(const struct fake_attempt *attempt, struct run *run)
{
    const cJSON *reading = sim_keep(intake_save(run->intake));
    struct upstream_cursor cursor = {sim_format("%zu%s", run->sent_count, run->name),
                                     json_equal(reading, run->reading) ? NULL : reading};
    run->reading = reading;
    if (sim_trouble(15)) /* a run is over too soon for other faults to hit it often */
        loop_after(NULL, (int64_t)sim_below(sim.latency_ms * 4), strike, NULL);
    attempt->upstream.cursor(attempt->upstream.context, &cursor);
}

static bool step(struct fake_attempt *attempt)
{
    struct run *run = attempt->own;
    size_t event_count = (size_t)cJSON_GetArraySize(run->events);
    if (run->sent_count == event_count) {
        if (run->is_resumed)
            check_texts(attempt, run);
        attempt->upstream.finished(attempt->upstream.context,
                                   &(struct upstream_result){.sent = true});
        return false;
    }
    if (sim_trouble(run->sent_count ? 4 : 15)) {
        break_off(attempt, run);
        return false;
    }
    for (size_t count = 1 + sim_below(4); count > 0 && run->sent_count < event_count; count--) {
        struct error error;
        bool valid = intake_feed(run->intake,
                                 cJSON_GetArrayItem(run->events, (int)run->sent_count++), &error);
        SIM_CHECK("the simulation is sound", valid, "%s", error.message);
    }
    if (attempt->agent->upstream_resumes && !attempt->is_over)
        send_cursor(attempt, run);
    return true;
}

static void end(struct fake_attempt *attempt)
{
    struct run *run = attempt->own;
    intake_free(run->intake);
}

const struct performer fake_upstream = {"agent", start, step, .end = end};
