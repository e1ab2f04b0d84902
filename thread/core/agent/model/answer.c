/* One answer of the model: its attempts, and the events that its output becomes. */
#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "agui/fields.h"
#include "base/memory.h"
#include "base/text.h"
#include "core/step.h"

enum keep {
    KEEP_NOTHING,
    KEEP_TEXT,
    KEEP_ALL,
};

static struct message *find(const struct core *core, const char *id)
{
    return transcript_find(&core->state->transcript, id);
}

void answer_start(struct core *core)
{
    /* A client cannot be made to drop reasoning, so an attempt that fails leaves it blank, and the
     * next one writes into the same message. */
    const struct message *last = list_last(&core->state->transcript.messages);
    bool blank = last && last == find(core, core->state->turn.reasoning_id) && !last->text.length;
    char *reasoning_id = blank ? memory_copy_string(last->id) : core_make_id(core, "msg");
    char *answer_id = core_make_id(core, "msg");

    cJSON *payload = cJSON_CreateObject();
    json_set_string(payload, "messageId", answer_id);
    json_set_string(payload, "reasoningId", reasoning_id);
    json_set_integer(payload, "startedAtMs", core->now_ms);
    core_record(core, RECORD_MODEL_STARTED, payload);
    core->answer_bytes = 0;
    json_replace(&core->answer_data, NULL);
    buffer_free(&core->withheld_text);
    core->withholds = core_agent(core)->guards_answer;
    core_start_step(core, "model", NULL);
    free(reasoning_id);
    free(answer_id);
}

static bool is_open(const struct core *core, const char *id)
{
    const struct message *message = find(core, id);
    return message && message->open;
}

static void end_reasoning(struct core *core)
{
    const char *id = core->state->turn.reasoning_id;
    if (!is_open(core, id))
        return;
    core_event(core, &(struct event){EVENT_REASONING_MESSAGE_END, .id = id});
    core_event(core, &(struct event){EVENT_REASONING_END, .id = id});
}

static void add_reasoning(struct core *core, const char *text)
{
    const char *id = core->state->turn.reasoning_id;
    if (!is_open(core, id)) {
        core_event(core, &(struct event){EVENT_REASONING_START, .id = id});
        core_event(core, &(struct event){EVENT_REASONING_MESSAGE_START, id, .text = "reasoning"});
    }
    core_event(core, &(struct event){EVENT_REASONING_MESSAGE_CONTENT, id, .text = text});
}

static void add_text(struct core *core, const char *text)
{
    const char *id = core->state->turn.answer_id;
    end_reasoning(core);
    if (!is_open(core, id))
        core_event(core, &(struct event){EVENT_TEXT_MESSAGE_START, id, .text = "assistant"});
    core_event(core, &(struct event){EVENT_TEXT_MESSAGE_CONTENT, id, .text = text});
}

/* Some providers count from 0 in each answer, so an id may be that of a call that is not loaded. */
static bool is_usable_call_id(const struct core *core, const char *id)
{
    return id && id[0] && strlen(id) <= FIELD_ID_BYTES_MAX &&
           !core->state->transcript.unloaded_count &&
           !table_get(&core->state->history.call_ids, id) &&
           !transcript_find_call(&core->state->transcript, id);
}

static void add_call(struct core *core, const struct model_output *output)
{
    const char *answer_id = core->state->turn.answer_id;
    end_reasoning(core);
    if (is_open(core, answer_id))
        core_event(core, &(struct event){EVENT_TEXT_MESSAGE_END, .id = answer_id});
    char *id = is_usable_call_id(core, output->call_id) ? memory_copy_string(output->call_id)
                                                        : core_make_id(core, "call");
    core_event(core, &(struct event){EVENT_TOOL_CALL_START, id, answer_id, .text = output->text});
    free(id);
}

static void continue_call(struct core *core, const struct model_output *output)
{
    struct tool_call *call = list_at(&find(core, core->state->turn.answer_id)->calls, output->call);
    assert(call);
    if (output->kind == MODEL_CALL_DATA)
        json_replace(&call->provider_data, output->data);
    else if (output->text[0])
        core_event(core, &(struct event){EVENT_TOOL_CALL_ARGS, call->id, .text = output->text});
}

/* Returns what stays of a message that the attempt wrote, or NULL. */
static cJSON *keep_message(const struct message *message, enum keep keep, bool *retracts)
{
    cJSON *json = message_to_json(message, MESSAGE_STORED);
    if (keep == KEEP_ALL || (keep == KEEP_TEXT && message->calls.count == 0))
        return json;
    *retracts = true;
    if (message->role == ROLE_REASONING) {
        json_set_string(json, "content", "");
    } else if (keep == KEEP_TEXT && message->has_text) {
        json_remove(json, "toolCalls");
    } else {
        json_free(json);
        return NULL;
    }
    return json;
}

/* Ends what is open, and returns the payload that settles the attempt. */
static cJSON *settle(struct core *core, enum keep keep, const struct usage *usage)
{
    const struct state *state = core->state;
    core_close_items(core);

    cJSON *messages = cJSON_CreateArray();
    bool retracts = false;
    const struct message *reasoning = find(core, state->turn.reasoning_id);
    const struct message *answer = find(core, state->turn.answer_id);
    LIST_EACH (const struct message, message, &state->transcript.messages) {
        bool written = message == reasoning || message == answer;
        cJSON *kept = written ? keep_message(message, keep, &retracts) : NULL;
        if (kept && message == answer && keep == KEEP_ALL)
            json_set_copy(kept, "providerData", core->answer_data);
        if (kept)
            json_append(messages, kept);
    }

    cJSON *payload = cJSON_CreateObject();
    json_set(payload, "messages", messages);
    if (retracts)
        json_set_boolean(payload, "retracts", true);
    const struct agent *agent = core_agent(core);
    if (agent)
        json_set(payload, "usage",
                 core_usage_entries(usage, agent_model_at(agent, state->turn.fallback_depth)));
    return payload;
}

static cJSON *settle_failure(struct core *core, const struct model_result *result)
{
    cJSON *payload = settle(core, KEEP_NOTHING, &result->usage);
    json_set_string(payload, "code", result->error.code);
    json_set_string(payload, "message", result->error.message);
    return payload;
}

/* A model is asked again at once, and the failure counts as no attempt. */
static bool shorten(struct core *core, const struct model_result *result, bool has_fallback)
{
    cJSON *shortening = overflow_of_answer(core, result->overflowed, has_fallback);
    if (!shortening)
        return false;
    cJSON *payload = settle_failure(core, result);
    json_set_copy(payload, "shortens", shortening);
    core_record(core, RECORD_MODEL_FAILED, payload);
    overflow_report(core, shortening);
    json_free(shortening);
    return true;
}

static void fail(struct core *core, const struct model_result *result)
{
    const struct turn *turn = &core->state->turn;
    const struct agent *agent = core_agent(core);
    const struct agent_model *model = agent ? agent_model_at(agent, turn->fallback_depth) : NULL;
    int attempt_count = turn->model.count;
    int64_t retry_ms = RETRY_NONE;
    if (model && result->retryable &&
        !(model->fallback && retry_is_far_off(&model->retry, result->retry_after_ms)))
        retry_ms = retry_next_ms(&model->retry, attempt_count, turn->model.first_started_ms,
                                 core->now_ms, result->retry_after_ms);
    if (retry_ms == RETRY_NONE && model && shorten(core, result, model->fallback != NULL))
        return;

    cJSON *payload = settle_failure(core, result);
    if (retry_ms == RETRY_NONE && model && model->fallback) {
        json_set_boolean(payload, "fallsBack", true);
        retry_ms = core->now_ms;
    }
    if (retry_ms != RETRY_NONE)
        json_set_integer(payload, "retryAtMs", retry_ms);
    core_record(core, RECORD_MODEL_FAILED, payload);
    if (retry_ms == RETRY_NONE)
        turn_fail(core, &result->error);
    else
        core_report_retry(core, "model", NULL, attempt_count, result->error.message, retry_ms);
}

void answer_recover(struct core *core)
{
    struct model_result result = {.failed = true, .retryable = true, .usage = USAGE_UNKNOWN};
    error_set(&result.error, "node_lost", "the gateway stopped while the model was answering");
    fail(core, &result);
}

void answer_cut(struct core *core, const cJSON *cut)
{
    core_mark_cut(core, core->state->turn.answer_id, cut);
    cJSON *payload = settle(core, KEEP_TEXT, &USAGE_UNKNOWN);
    json_set_string(payload, "code", "cancelled");
    core_record(core, RECORD_MODEL_FAILED, payload);
}

static bool check_size(struct core *core, const struct model_output *output, struct error *error)
{
    core->answer_bytes += output->text ? strlen(output->text) : 0;
    if (core->answer_bytes > CORE_ANSWER_BYTES_MAX)
        return error_set(error, "model_error", "the model's answer is longer than %d bytes",
                         CORE_ANSWER_BYTES_MAX);
    return output->call < CORE_ANSWER_CALLS_MAX ||
           error_set(error, "model_error", "the model's answer has more than %d tool calls",
                     CORE_ANSWER_CALLS_MAX);
}

void core_model_output(struct core *core, const struct model_output *output, int64_t now_ms)
{
    assert(core->state->turn.model.running_offset);
    struct error error;
    if (!check_size(core, output, &error)) {
        struct model_result result = {.failed = true, .error = error, .usage = USAGE_UNKNOWN};
        core_model_finished(core, &result, now_ms);
        return;
    }
    /* A closing summary can call nothing, whatever the model makes of that. */
    bool is_of_call = output->kind == MODEL_CALL || output->kind == MODEL_CALL_ARGUMENTS ||
                      output->kind == MODEL_CALL_DATA;
    if (is_of_call && core->state->turn.is_closing)
        return;
    switch (output->kind) {
    case MODEL_REASONING:
        if (output->text[0] && !core->withholds)
            add_reasoning(core, output->text);
        break;
    case MODEL_TEXT:
        if (core->withholds)
            buffer_append_string(&core->withheld_text, output->text);
        else if (output->text[0])
            add_text(core, output->text);
        break;
    case MODEL_CALL:
        add_call(core, output);
        break;
    case MODEL_CALL_ARGUMENTS:
    case MODEL_CALL_DATA:
        continue_call(core, output);
        break;
    case MODEL_NOTICE:
        /* Clients have no message for a summary or another note of the gateway's. */
        core_report_omission(core, output->code, output->text,
                             find(core, output->message_id) ? output->message_id : NULL);
        break;
    case MODEL_ANSWER_DATA:
        json_replace(&core->answer_data, output->data);
        break;
    }
}

static void finish_with_text(struct core *core, const struct model_result *result)
{
    const struct error *error = &result->error;
    cJSON *cut =
        result->incomplete ? outcome_describe(TURN_INCOMPLETE, error->code, error->message) : NULL;
    const char *id = core->state->turn.answer_id;
    const struct message *shown = find(core, id);
    struct message *answer = message_create(
        id, ROLE_ASSISTANT, buffer_string(shown ? &shown->text : &core->withheld_text));
    answer->provider_data = json_copy(core->answer_data);
    message_set_cut(answer, cut);
    core_mark_cut(core, id, cut);
    cJSON *checked = cJSON_CreateObject();
    char *mismatch = review_check_output(core, buffer_string(&answer->text), checked);
    bool is_withheld = mismatch || core->withheld_text.length;

    cJSON *payload = settle(core, mismatch ? KEEP_NOTHING : KEEP_ALL, &result->usage);
    json_set_copy(payload, "result", json_member(checked, "result"));
    json_set(payload, "cut", cut);
    if (is_withheld)
        json_set(payload, "withheld", message_to_json(answer, MESSAGE_STORED));
    core_record(core, RECORD_MODEL_FINISHED, payload);
    if (mismatch)
        review_reject(core, "invalid_output", mismatch);
    else if (!is_withheld)
        turn_conclude(core);
    free(mismatch);
    json_free(checked);
    message_free(answer);
}

void core_model_finished(struct core *core, const struct model_result *result, int64_t now_ms)
{
    assert(core->state->turn.model.running_offset);
    core->now_ms = now_ms;
    const struct message *answer = find(core, core->state->turn.answer_id);
    if (result->failed) {
        fail(core, result);
    } else if (answer && answer->calls.count) {
        core_record(core, RECORD_MODEL_FINISHED, settle(core, KEEP_ALL, &result->usage));
        calls_plan(core, find(core, core->state->turn.answer_id));
    } else {
        finish_with_text(core, result);
    }
    turn_advance(core);
}
