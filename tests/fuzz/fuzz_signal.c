/* Request bodies, one on each line. What a node accepts means the same to the holder that reads it
 * from the store, and a body can choose neither its sender nor another route's type. */
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "core/signal/signal.h"
#include "support/fuzz.h"

static void write_meaning(struct buffer *output, const struct signal *signal)
{
    buffer_format(output, "%d %d", signal->type, signal->mode);
    json_write_string_member(output, "traceparent", signal->traceparent);
    json_write_string_member(output, "id", signal->id);
    json_write_string_member(output, "agent", signal->agent);
    json_write_string_member(output, "threadId", signal->thread_id);
    json_write_string_member(output, "runId", signal->run_id);
    json_write_string_member(output, "parentRunId", signal->parent_run_id);
    json_write_string_member(output, "name", signal->name);
    json_write_string_member(output, "forcedTool", signal_forced_tool(signal));
    json_write_member(output, "content", signal->content);
    json_write_member(output, "tools", signal->tools);
    json_write_member(output, "context", signal->context);
    json_write_member(output, "state", signal->state);
    json_write_member(output, "forwardedProps", signal->forwarded);
    json_write_member(output, "archived", signal->archived);
    message_list_write(output, &signal->messages, MESSAGE_STORED);
    LIST_EACH (const struct answer, answer, &signal->answers) {
        json_write_string_member(output, answer->status, answer->interrupt_id);
        json_write_member(output, "payload", answer->payload);
    }
}

static void check_stored(const struct signal *signal)
{
    struct error error;
    char *text = json_print(signal->json);
    struct signal *stored =
        signal_parse_stored(json_parse_stored(text, strlen(text), &error), &error);
    REQUIRE(stored);
    REQUIRE(text_equal(stored->sender.user, "ada") && !stored->sender.is_operator);

    struct buffer before = {0}, after = {0};
    write_meaning(&before, signal);
    write_meaning(&after, stored);
    REQUIRE(fuzz_same_bytes(&before, &after));
    buffer_free(&before);
    buffer_free(&after);
    signal_free(stored);
    free(text);
}

/* A client sends back what it was shown, and that must not look like an edit. */
static void check_message(const struct message *message)
{
    struct error error;
    cJSON *shown = message_to_json(message, MESSAGE_SHOWN);
    struct message *again = message_parse(shown, MESSAGE_SHOWN, &error);
    REQUIRE(again && message_equal(message, again) && message_same_content(message, again));
    LIST_EACH (const struct tool_call, call, &message->calls)
        REQUIRE(!call->provider_data);
    message_free(again);
    json_free(shown);
}

/* Takes `signal` over. The route that parsed it may give the types from `first` to `last`. */
static void check(struct signal *signal, const struct error *error, enum signal_type first,
                  enum signal_type last, const cJSON *body)
{
    if (!signal) {
        REQUIRE(fuzz_is_error(error, "invalid_request"));
        return;
    }
    REQUIRE(signal->type >= first && signal->type <= last);
    if (signal->type == SIGNAL_RUN)
        REQUIRE(text_equal(signal->agent, "desk") && signal->mode == RUN_ONLY_CONNECTS);
    signal_sign(signal, &(struct sender){.user = "ada"}, json_get_string(body, "traceparent"));
    check_stored(signal);
    LIST_EACH (const struct message, message, &signal->messages)
        check_message(message);
    signal_free(signal);
}

void fuzz_one(const char *bytes, size_t length)
{
    cJSON *bodies = fuzz_parse_lines(bytes, length);
    JSON_EACH (body, bodies) {
        struct error error;
        check(signal_parse(json_copy(body), &error), &error, SIGNAL_MESSAGE, SIGNAL_STOP, body);
        check(signal_parse_run(json_copy(body), "desk", RUN_ONLY_CONNECTS, &error), &error,
              SIGNAL_RUN, SIGNAL_RUN, body);
        check(signal_parse_description(json_copy(body), &error), &error, SIGNAL_DESCRIBE,
              SIGNAL_DESCRIBE, body);
    }
    json_free(bodies);
}
