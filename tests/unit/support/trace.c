#include "trace.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "core/agent/model/prompt.h"
#include "core/agent/upstream/upstream_input.h"
#include "core/record/record.h"

static struct {
    struct agent agent;
    struct agent_tool tools[2];
    struct list agents;
    struct state state;
    struct core *core;
    struct core_output output;
    const struct tool *webhook;
    int effect_count;
    char token[2];
    int64_t now_ms;
    struct buffer log;
    size_t seen_length;
} world;

static void step(struct input input)
{
    input.now_ms = world.now_ms;
    if (!core_splice(&input, &world.output))
        core_step(world.core, &input, &world.output);
    LIST_EACH (const struct effect, effect, &world.output.effects)
        world.effect_count += effect->is_over ? -1 : 1;
    list_free_all(&world.output.effects);
}

static void step_agent(struct input input)
{
    input.effect_id = world.state.turn.model.running_offset;
    step(input);
}

static void claim(void)
{
    world.core = core_create(&world.state, (struct core_settings){"t", world.token, &world.agents,
                                                                  .webhook = world.webhook});
    world.effect_count = 0;
    step((struct input){.kind = INPUT_TAKEOVER});
}

static void add_tool(struct agent_tool *tool, char *name, const char *parameters)
{
    struct error error;
    *tool = (struct agent_tool){.description = "", .retry = RETRY_POLICY_DEFAULT};
    tool->name = name;
    tool->parameters = test_json(parameters);
    tool->schema = schema_compile(tool->parameters, &error);
    list_append(&world.agent.tools, tool);
}

int trace_setup(void **unused)
{
    (void)unused;
    memset(&world, 0, sizeof world);
    world.agent = (struct agent){.name = "desk",
                                 .instructions = "Be brief.",
                                 .steps_max = 3,
                                 .model.api = "test",
                                 .model.retry = RETRY_POLICY_DEFAULT};
    add_tool(&world.tools[0], "look", "{'type':'object'}");
    add_tool(&world.tools[1], "pay",
             "{'properties':{'cents':{'type':'integer'}},'required':['cents']}");
    world.tools[1].needs_approval = true;
    list_append(&world.agents, &world.agent);
    world.token[0] = 'a';
    world.now_ms = 1000000;
    claim();
    return 0;
}

int trace_teardown(void **unused)
{
    (void)unused;
    core_free(world.core);
    state_free(&world.state);
    for (size_t index = 0; index < COUNT_OF(world.tools); index++) {
        json_free(world.tools[index].parameters);
        schema_free(world.tools[index].schema);
    }
    list_free(&world.agent.tools);
    list_free(&world.agents);
    buffer_free(&world.log);
    batch_free(&world.output.batch);
    return 0;
}

const struct state *trace_state(void)
{
    return &world.state;
}

struct agent *trace_agent(void)
{
    return &world.agent;
}

struct core *trace_core(void)
{
    return world.core;
}

void trace_signal(const char *json)
{
    cJSON *parsed = test_json(json);
    if (!json_get(parsed, "sender"))
        json_set(parsed, "sender", test_json("{'user':'owner'}"));
    struct error error;
    struct signal *signal = signal_parse_stored(parsed, &error);
    if (signal)
        step((struct input){INPUT_SIGNAL, .ticket = "ticket", .signal = signal});
    else
        step((struct input){INPUT_HISTORY_LOST, .ticket = "ticket", .error = &error});
    signal_free(signal);
}

void trace_run(const char *run_id, const char *members)
{
    char *json =
        memory_format("{'type':'run','agent':'desk','threadId':'t','runId':'%s','messages':[],%s}",
                      run_id, members);
    trace_signal(json);
    free(json);
}

void trace_ask(const char *run_id, const char *message_id, const char *text)
{
    char *members =
        memory_format("'messages':[{'id':'%s','role':'user','content':'%s'}]", message_id, text);
    trace_run(run_id, members);
    free(members);
}

void trace_answer(const char *run_id, const char *call_id, const char *payload)
{
    const cJSON *interrupt = state_find_call(&world.state, call_id)->interrupt;
    char *members =
        memory_format("'resume':[{'interruptId':'%s','status':'resolved','payload':%s}]",
                      json_get_string(interrupt, "id"), payload);
    trace_run(run_id, members);
    free(members);
}

static void output(struct model_output value)
{
    step_agent((struct input){INPUT_MODEL_OUTPUT, .model_output = &value});
}

void trace_model_reasons(const char *text)
{
    output((struct model_output){MODEL_REASONING, .text = text});
}

void trace_model_says(const char *text)
{
    output((struct model_output){MODEL_TEXT, .text = text});
}

void trace_model_calls(const char *call_id, const char *name, const char *arguments)
{
    const struct message *answer =
        transcript_find(&world.state.transcript, world.state.turn.answer_id);
    size_t call = answer ? answer->calls.count : 0;
    char *json = memory_copy_string(arguments);
    for (char *quote = json; (quote = strchr(quote, '\''));)
        *quote = '"';
    output((struct model_output){MODEL_CALL, name, call, .call_id = call_id});
    output((struct model_output){MODEL_CALL_ARGUMENTS, json, .call = call});
    free(json);
}

void trace_model_finishes(void)
{
    struct model_result result = {.usage = {10, 2, -1, -1, -1}};
    step_agent((struct input){INPUT_MODEL_RESULT, .model_result = &result});
}

void trace_model_fails(bool retryable, int64_t retry_after_ms)
{
    struct model_result result = {true, retryable, .retry_after_ms = retry_after_ms,
                                  .usage = USAGE_UNKNOWN};
    error_set(&result.error, "model_error", "it broke");
    step_agent((struct input){INPUT_MODEL_RESULT, .model_result = &result});
}

void trace_tool_ends(const char *call_id, enum tool_outcome outcome, const char *text)
{
    struct tool_result result = {outcome, text, RETRY_NONE};
    int64_t id = state_find_call(&world.state, call_id)->attempts.running_offset;
    step((struct input){INPUT_TOOL_RESULT, .effect_id = id, .tool_result = &result});
}

void trace_task_ends(enum tool_outcome outcome, const char *text)
{
    struct tool_result result = {outcome, text, RETRY_NONE};
    const struct task *task = list_last(&world.state.tasks);
    step((struct input){INPUT_TOOL_RESULT, .effect_id = task->attempts.running_offset,
                        .tool_result = &result});
}

void trace_use_webhook(void)
{
    world.webhook = (const struct tool *)&world; /* the core never looks inside */
}

int trace_count_effects(void)
{
    return world.effect_count;
}

void trace_leave(void)
{
    step((struct input){.kind = INPUT_LEAVING});
}

void trace_withdraw(void)
{
    step_agent((struct input){.kind = INPUT_UNSENT});
}

void trace_use_upstream(void)
{
    world.agent.upstream = (struct upstream *)&world; /* the core never looks inside */
}

void trace_upstream_sends(const char *events)
{
    cJSON *json = test_json(events);
    JSON_EACH (event, json)
        step_agent((struct input){INPUT_UPSTREAM_EVENT, .upstream_event = event});
    json_free(json);
}

void trace_upstream_reaches(const char *event_id)
{
    step_agent((struct input){INPUT_UPSTREAM_CURSOR,
                              .upstream_cursor = &(struct upstream_cursor){.event_id = event_id}});
    batch_end(&world.output.batch);
}

void trace_upstream_ends(const char *last_event)
{
    cJSON *json = test_json(last_event);
    step_agent((struct input){INPUT_UPSTREAM_EVENT, .upstream_event = json});
    step_agent(
        (struct input){INPUT_UPSTREAM_RESULT, .upstream_result = &(struct upstream_result){0}});
    json_free(json);
}

void trace_upstream_breaks(bool sent)
{
    struct upstream_result result = {
        .failed = true, .sent = sent, .transient = true, .retry_after_ms = RETRY_NONE};
    error_set(&result.error, "upstream_truncated", "it broke");
    step_agent((struct input){INPUT_UPSTREAM_RESULT, .upstream_result = &result});
}

void trace_wait(int64_t duration_ms)
{
    world.now_ms += duration_ms;
    step((struct input){INPUT_SILENCE, .heard_ms = world.now_ms});
}

int64_t trace_deadline_in_ms(void)
{
    int64_t deadline_ms = core_deadline_ms(world.core);
    return deadline_ms == CORE_NO_DEADLINE ? CORE_NO_DEADLINE : deadline_ms - world.now_ms;
}

static void store_batch(void)
{
    struct buffer lines = {0};
    batch_take(&world.output.batch, &lines);
    buffer_append_string(&world.log, buffer_string(&lines));
    buffer_free(&lines);
}

static void load(struct state *state, int64_t first_event_offset)
{
    for (const char *cursor = buffer_string(&world.log); *cursor;) {
        struct entry entry;
        assert_true(entry_parse(&entry, &cursor));
        if (entry.kind == ENTRY_RECORD || entry.position.offset >= first_event_offset)
            assert_true(state_apply(state, &entry));
        json_free(entry.json);
    }
}

void trace_take_over(void)
{
    store_batch();
    int64_t settled_offset = state_settled_offset(&world.state);
    core_free(world.core);
    state_free(&world.state);
    load(&world.state, settled_offset);
    world.token[0]++;
    claim();
}

static char *print_messages(const struct state *state)
{
    struct list messages = {0};
    struct buffer text = {0};
    state_list_messages(state, &messages);
    message_list_write(&text, &messages, MESSAGE_SHOWN);
    json_write(&text, state->transcript.state);
    list_free(&messages);
    return buffer_take(&text);
}

static void assert_reader_agrees(int64_t first_event_offset)
{
    struct state reader = {0};
    load(&reader, first_event_offset);
    char *read = print_messages(&reader);
    char *held = print_messages(&world.state);
    assert_string_equal(read, held);
    free(read);
    free(held);
    state_free(&reader);
}

void trace_skip(void)
{
    store_batch();
    world.seen_length = world.log.length;
    assert_reader_agrees(0);
    assert_reader_agrees(state_settled_offset(&world.state));
}

static void add_detail(struct buffer *trace, const char *detail)
{
    if (detail)
        buffer_format(trace, "(%s)", detail);
}

static void describe_entry(struct buffer *trace, const struct entry *entry)
{
    const cJSON *payload = json_get(entry->json, "payload");
    if (entry->kind == ENTRY_RECORD) {
        buffer_append_string(trace, json_get_string(entry->json, "type") + strlen(RECORD_PREFIX));
        add_detail(trace, json_get_string(payload, "toolCallId"));
        add_detail(trace, json_get_string(payload, "outcome"));
        add_detail(trace, json_get_string(payload, "code"));
    } else if (entry->kind == ENTRY_EVENT) {
        cJSON *event = event_to_json(&entry->event);
        buffer_append_string(trace, json_get_string(event, "type"));
        json_free(event);
        add_detail(trace, event_is_delta(&entry->event)
                              ? entry->event.text
                              : json_get_string(entry->event.value, "code"));
    } else {
        buffer_format(trace, "=%s", json_get_string(entry->json, "verdict"));
        add_detail(trace, json_get_string(entry->json, "code"));
        JSON_EACH (notice, json_get(entry->json, "code") ? NULL : json_get(entry->json, "notices"))
            add_detail(trace, json_get_string(notice, "code"));
    }
}

static void assert_text(struct buffer *text, const char *expected)
{
    for (char *quote = text->data; quote && (quote = strchr(quote, '"'));)
        *quote = '\'';
    assert_string_equal(buffer_string(text), expected);
    buffer_free(text);
}

void trace_expect_posted(const char *member, const char *expected)
{
    struct buffer text = {0};
    struct error error;
    assert_true(world.state.turn.model.running_offset);
    upstream_input_write(NULL, &text, &world.state, "t");
    cJSON *input = json_parse(text.data, text.length, &error);
    buffer_truncate(&text, 0);
    json_write(&text, json_get(input, member));
    json_free(input);
    assert_text(&text, expected);
}

void trace_expect(const char *expected)
{
    store_batch();
    struct buffer trace = {0};
    for (const char *cursor = buffer_string(&world.log) + world.seen_length; *cursor;) {
        struct entry entry;
        assert_true(entry_parse(&entry, &cursor));
        buffer_append_string(&trace, trace.length ? " " : "");
        describe_entry(&trace, &entry);
        json_free(entry.json);
    }
    assert_text(&trace, expected);
    trace_skip();
}

/* A result that the gateway made is shown as its code, or else its status. */
static void describe_content(struct buffer *text, const struct message *message)
{
    struct error error;
    cJSON *json = json_parse_text(buffer_string(&message->text), &error);
    const char *code = json_get_string(json, "code");
    const char *status = json_get_string(json, "status");
    buffer_append_string(text, code ? code : status ? status : buffer_string(&message->text));
    json_free(json);
}

static void assert_messages(const struct list *messages, const char *expected)
{
    struct buffer text = {0};
    LIST_EACH (const struct message, message, messages) {
        buffer_format(&text, "%s%s:", text.length ? " | " : "", message_role_name(message->role));
        describe_content(&text, message);
        LIST_EACH (const struct tool_call, call, &message->calls)
            buffer_format(&text, "(%s %s)", call->id, buffer_string(&call->arguments));
    }
    assert_text(&text, expected);
}

void trace_expect_messages(const char *expected)
{
    struct list messages = {0};
    state_list_messages(&world.state, &messages);
    assert_messages(&messages, expected);
    list_free(&messages);
    trace_skip();
}

void trace_expect_prompt(const char *expected)
{
    struct prompt prompt;
    prompt_build(&prompt, &world.state, &world.agent);
    assert_messages(&prompt.messages, expected);
    prompt_free(&prompt);
}
