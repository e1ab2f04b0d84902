/* One answer of the model: its attempts, and the events that its output becomes. */
#include <assert.h>
#include <string.h>

#include "agui/fields.h"
#include "base/memory.h"
#include "base/text.h"
#include "core/internal.h"

enum {
    ANSWER_CALLS_MAX = 256
};

enum keep {
    KEEP_NOTHING,
    KEEP_TEXT,
    KEEP_ALL,
};

static struct message *find(const struct core *core, const char *id)
{
    return transcript_find(&core->state->transcript, id);
}

void answer_forget(struct core *core)
{
    json_free(core->model.provider_data);
    buffer_free(&core->model.withheld_text);
    core->model = (struct model_attempt){0};
}

static void ask(struct core *core)
{
    /* A client cannot be made to drop reasoning, so an attempt that fails leaves it blank, and the
     * next one writes into the same message. */
    const struct message *last = list_last(&core->state->transcript.messages);
    bool blank = last && last == find(core, core->state->turn.reasoning_id) && !last->text.length;
    const char *reasoning_id = blank ? last->id : core_make_id(core, "msg");
    core_start_attempt(core,
                       &(struct record){RECORD_MODEL_STARTED,
                                        .model_started = {core_make_id(core, "msg"), reasoning_id,
                                                          .started_at_ms = core->now_ms}});
    answer_forget(core);
    core->model.withholds = core->agent->guards_answer;
    core_start_step(core, "model", NULL);
}

static void make_request(struct core *core, struct effect_request *request)
{
    const struct agent_model *model = agent_model_at(core->agent, core->state->turn.fallback_depth);
    request->model = model->client;
    request->model_name = model->name;
    prompt_build(&request->prompt, core->state, core->agent);
    buffer_append_string(&request->label, "the model");
}

static bool is_open(const struct core *core, const char *id)
{
    const struct message *message = find(core, id);
    return message && message->open;
}

static void end_reasoning(struct core *core)
{
    const char *id = core->state->turn.reasoning_id;
    if (!core->model.has_reasoned || !is_open(core, id))
        return;
    core_event(core, &(struct event){EVENT_REASONING_MESSAGE_END, .id = id});
    core_event(core, &(struct event){EVENT_REASONING_END, .id = id});
}

static void add_delta(struct core *core, enum event_type type, const char *id, const char *text)
{
    struct event delta = {type, id, .text = text};
    core_event(core, &delta);
    core_open_splice(core, &delta, CORE_ANSWER_BYTES_MAX - core->model.bytes);
}

static void add_reasoning(struct core *core, const char *text)
{
    const char *id = core->state->turn.reasoning_id;
    core->model.has_reasoned = true;
    if (!is_open(core, id)) {
        core_event(core, &(struct event){EVENT_REASONING_START, .id = id});
        core_event(core, &(struct event){EVENT_REASONING_MESSAGE_START, id, .text = "reasoning"});
    }
    add_delta(core, EVENT_REASONING_MESSAGE_CONTENT, id, text);
}

static void add_text(struct core *core, const char *text)
{
    const char *id = core->state->turn.answer_id;
    end_reasoning(core);
    if (!is_open(core, id))
        core_event(core, &(struct event){EVENT_TEXT_MESSAGE_START, id, .text = "assistant"});
    add_delta(core, EVENT_TEXT_MESSAGE_CONTENT, id, text);
}

/* Some providers count from 0 in each answer, so an id may be that of a call that is not loaded. */
static bool is_usable_call_id(const struct core *core, const char *id)
{
    return id && id[0] && strlen(id) <= FIELD_ID_BYTES_MAX && !prompt_is_inner_call(id) &&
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
    const char *id =
        is_usable_call_id(core, output->call_id) ? output->call_id : core_make_id(core, "call");
    core_event(core, &(struct event){EVENT_TOOL_CALL_START, id, answer_id, .text = output->text});
}

static void continue_call(struct core *core, const struct model_output *output)
{
    struct tool_call *call = list_at(&find(core, core->state->turn.answer_id)->calls, output->call);
    assert(call);
    if (output->kind == MODEL_CALL_DATA)
        json_replace(&call->provider_data, output->data);
    else if (output->text[0])
        add_delta(core, EVENT_TOOL_CALL_ARGS, call->id, output->text);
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

/* Ends what is open, and returns what stays of the attempt. */
static struct settlement settle(struct core *core, enum keep keep, const struct usage *usage)
{
    const struct state *state = core->state;
    const struct list *all = &state->transcript.messages;
    core_close_items(core);

    struct message *answer = find(core, state->turn.answer_id);
    struct message *written[] = {find(core, state->turn.reasoning_id), answer};
    bool is_reversed =
        written[0] && answer && list_index(all, written[0]) > list_index(all, answer);
    cJSON *messages = core_keep(core, cJSON_CreateArray());
    struct settlement settlement = {.messages = messages};
    for (size_t index = 0; index < COUNT_OF(written); index++) {
        const struct message *message = written[index ^ is_reversed];
        cJSON *kept = message ? keep_message(message, keep, &settlement.retracts) : NULL;
        if (kept && message == answer && keep == KEEP_ALL)
            json_set_copy(kept, "providerData", core->model.provider_data);
        if (kept)
            json_append(messages, kept);
    }
    if (core->agent)
        settlement.usage = core_usage_entries(
            core, usage, agent_model_at(core->agent, state->turn.fallback_depth));
    return settlement;
}

static int64_t choose_retry_ms(const struct core *core, const struct agent_model *model,
                               const struct model_result *result)
{
    if (!model || !result->retryable ||
        (model->fallback && retry_is_far_off(&model->retry, result->retry_after_ms)))
        return RETRY_NONE;
    return core_retry_ms(core, &model->retry, &core->state->turn.model, result->retry_after_ms);
}

/* Once its retries are spent it asks for less, which counts as no attempt, or else asks its
 * fallback. */
static void fail(struct core *core, const struct model_result *result)
{
    const struct turn *turn = &core->state->turn;
    const struct agent_model *model =
        core->agent ? agent_model_at(core->agent, turn->fallback_depth) : NULL;
    int attempt_count = turn->model.count;
    int64_t retry_ms = choose_retry_ms(core, model, result);
    bool is_spent = retry_ms == RETRY_NONE && model;
    const cJSON *shortening =
        is_spent
            ? core_keep(core, overflow_of_answer(core, result->overflowed, model->fallback != NULL))
            : NULL;
    bool falls_back = is_spent && !shortening && model->fallback;
    if (falls_back)
        retry_ms = core->now_ms;

    core_record(core, &(struct record){
                          RECORD_MODEL_FAILED,
                          .model_failed = {settle(core, KEEP_NOTHING, &result->usage),
                                           result->error.code, result->error.message,
                                           .retry_at_ms = retry_ms == RETRY_NONE ? 0 : retry_ms,
                                           .falls_back = falls_back, .shortens = shortening}});
    if (shortening)
        overflow_report(core, shortening);
    else if (retry_ms == RETRY_NONE)
        turn_fail(core, &result->error);
    else
        core_report_retry(core, "model", NULL, attempt_count, result->error.message, retry_ms);
}

static void recover(struct core *core)
{
    struct model_result result = {.failed = true, .retryable = true, .usage = USAGE_UNKNOWN};
    error_set(&result.error, "node_lost", "the gateway stopped while the model was answering");
    fail(core, &result);
}

static void cut_short(struct core *core, const cJSON *cut)
{
    core_mark_cut(core, core->state->turn.answer_id, cut);
    core_record(core, &(struct record){RECORD_MODEL_FAILED,
                                       .model_failed = {settle(core, KEEP_TEXT, &USAGE_UNKNOWN),
                                                        .code = "cancelled"}});
}

static bool check_size(struct core *core, const struct model_output *output, struct error *error)
{
    core->model.bytes += output->text ? strlen(output->text) : 0;
    if (core->model.bytes > CORE_ANSWER_BYTES_MAX)
        return error_set(error, "model_error", "the model's answer is longer than %d bytes",
                         CORE_ANSWER_BYTES_MAX);
    return output->call < ANSWER_CALLS_MAX ||
           error_set(error, "model_error", "the model's answer has more than %d tool calls",
                     ANSWER_CALLS_MAX);
}

static void take_output(struct core *core, const struct model_output *output)
{
    struct error error;
    if (!check_size(core, output, &error)) {
        fail(core, &(struct model_result){.failed = true, .error = error, .usage = USAGE_UNKNOWN});
        return;
    }
    /* A closing summary can call nothing, whatever the model makes of that. */
    bool is_of_call = output->kind == MODEL_CALL || output->kind == MODEL_CALL_ARGUMENTS ||
                      output->kind == MODEL_CALL_DATA;
    if (is_of_call && core->state->turn.is_closing)
        return;
    switch (output->kind) {
    case MODEL_REASONING:
        if (output->text[0] && !core->model.withholds)
            add_reasoning(core, output->text);
        break;
    case MODEL_TEXT:
        if (core->model.withholds)
            buffer_append_string(&core->model.withheld_text, output->text);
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
        json_replace(&core->model.provider_data, output->data);
        break;
    }
}

static void finish_with_text(struct core *core, const struct model_result *result)
{
    const struct error *error = &result->error;
    const cJSON *cut =
        result->incomplete
            ? core_keep(core, outcome_describe(TURN_INCOMPLETE, error->code, error->message))
            : NULL;
    const char *id = core->state->turn.answer_id;
    const struct message *shown = find(core, id);
    struct message *answer = message_create(
        id, ROLE_ASSISTANT, buffer_string(shown ? &shown->text : &core->model.withheld_text));
    answer->provider_data = json_copy(core->model.provider_data);
    message_set_cut(answer, cut);
    core_mark_cut(core, id, cut);
    struct record record = {RECORD_MODEL_FINISHED, .model_finished.cut = cut};
    const char *mismatch =
        review_check_output(core, buffer_string(&answer->text), &record.model_finished.result);
    bool is_withheld = mismatch || core->model.withheld_text.length;

    record.model_finished.settlement =
        settle(core, mismatch ? KEEP_NOTHING : KEEP_ALL, &result->usage);
    if (is_withheld)
        record.model_finished.withheld = core_keep(core, message_to_json(answer, MESSAGE_STORED));
    core_record(core, &record);
    if (mismatch)
        review_reject(core, "invalid_output", mismatch);
    else if (!is_withheld)
        turn_conclude(core);
    message_free(answer);
}

static void take_result(struct core *core, const struct model_result *result)
{
    const struct message *answer = find(core, core->state->turn.answer_id);
    if (result->failed) {
        fail(core, result);
    } else if (answer && answer->calls.count) {
        core_record(core, &(struct record){RECORD_MODEL_FINISHED,
                                           .model_finished.settlement =
                                               settle(core, KEEP_ALL, &result->usage)});
        calls_plan(core, find(core, core->state->turn.answer_id));
    } else {
        finish_with_text(core, result);
    }
}

static void take(struct core *core, const struct input *input)
{
    if (input->kind == INPUT_MODEL_OUTPUT)
        take_output(core, input->model_output);
    else
        take_result(core, input->model_result);
}

const struct agent_kind model_agent = {ask, make_request, take, recover, .cut = cut_short};
