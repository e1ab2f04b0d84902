#include "core/agent/upstream/upstream_input.h"

#include "base/text.h"
#include "core/agent/upstream/pause.h"
#include "core/state/forwarded.h"

static void write_or(struct buffer *output, const char *key, const cJSON *value, const char *absent)
{
    if (value)
        json_write_member(output, key, value);
    else
        buffer_format(output, ",\"%s\":%s", key, absent);
}

/* The protocol requires a description, which clients may leave out here. */
static void write_tools(struct buffer *output, const cJSON *declared)
{
    cJSON *tools = cJSON_CreateArray();
    JSON_EACH (source, declared) {
        cJSON *tool = cJSON_CreateObject();
        const char *description = json_get_string(source, "description");
        json_set_copy(tool, "name", json_get(source, "name"));
        json_set_string(tool, "description", description ? description : "");
        json_set_copy(tool, "parameters", json_get(source, "parameters"));
        json_set_copy(tool, "metadata", json_get(source, "metadata"));
        json_append(tools, tool);
    }
    json_write_member(output, "tools", tools);
    json_free(tools);
}

cJSON *upstream_input_context(const struct state *state)
{
    const cJSON *declared = json_get(state->turn.client, "context");
    cJSON *items = declared ? json_copy(declared) : cJSON_CreateArray();
    LIST_EACH (const char, text, &state->contexts) {
        cJSON *item = cJSON_CreateObject();
        json_set_string(item, "description", "Context for this turn");
        json_set_string(item, "value", text);
        json_append(items, item);
    }
    return items;
}

/* A pause cannot be cancelled: any answer in its place could be taken for a yes. So it gets none,
 * and LangGraph asks again. */
static void write_answers(struct buffer *output, const struct state *state)
{
    cJSON *resume = cJSON_CreateArray(), *answered = NULL;
    LIST_EACH (const struct question, question, &state->questions) {
        if (!pause_values(question->interrupt))
            json_append(resume, json_copy(question->answer));
        else if (!answered && text_equal(json_get_string(question->answer, "status"), "resolved"))
            answered =
                pause_set_answer(forwarded_of_turn(state), json_get(question->answer, "payload"));
    }
    write_or(output, "forwardedProps", answered ? answered : forwarded_of_turn(state), "{}");
    json_write_member(output, "resume", json_is_empty(resume) ? NULL : resume);
    json_free(answered);
    json_free(resume);
}

void upstream_input_write(struct list *pieces, struct buffer *output, const struct state *state,
                          const char *thread_id)
{
    const struct turn *turn = &state->turn;
    buffer_append_string(output, "{\"protocolVersion\":\"1.0\"");
    json_write_string_member(output, "threadId", state_upstream_thread_id(state, thread_id));
    json_write_string_member(output, "runId", turn->upstream_run_id);
    json_write_string_member(output, "parentRunId", turn->parent_run_id);
    buffer_append_string(output, state->transcript.state ? ",\"state\":" : ",\"state\":{}");
    if (state->transcript.state)
        json_write_pieces(pieces, output, state->transcript.state);
    write_tools(output, json_get(turn->client, "tools"));
    cJSON *context = upstream_input_context(state);
    json_write_member(output, "context", context);
    json_free(context);

    buffer_append_string(output, ",\"messages\":[");
    size_t count = 0;
    LIST_EACH (const struct message, message, &state->transcript.messages) {
        bool retracted =
            message->role == ROLE_REASONING && !message->text.length && !message->extra;
        if (message->role == ROLE_ACTIVITY || retracted)
            continue;
        buffer_append_string(output, count++ ? "," : "");
        message_write_pieces(pieces, output, message, MESSAGE_SHOWN);
    }
    buffer_append_byte(output, ']');

    write_answers(output, state);
    buffer_append_byte(output, '}');
}
