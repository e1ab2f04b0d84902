/* Bodies of useChat, one on each line. Each is refused with a cause or becomes a run. A user's
 * message that goes out as a UI message comes back unedited, and a reply leads from whatever the
 * client claims to hold to the answer, or says that it cannot. */
#include <stdlib.h>

#include "core/signal/signal.h"
#include "support/fuzz.h"
#include "view/chat/chat_content.h"
#include "view/chat/chat_history.h"
#include "view/chat/chat_input.h"
#include "view/chat/chat_reply.h"

static void check_content(const struct message *message)
{
    struct error error;
    cJSON *shown = chat_content_to_message(message);
    cJSON *json = message_to_json(message, MESSAGE_SHOWN);
    json_set(json, "content", chat_content_from_parts(json_get(shown, "parts"), &error));
    struct message *again = message_parse(json, MESSAGE_SHOWN, &error);
    REQUIRE(again && message_same_content(message, again));
    message_free(again);
    json_free(json);
    json_free(shown);
}

static void count_chunk(void *count, const char *json, size_t length)
{
    struct error error;
    cJSON *chunk = json_parse_stored(json, length, &error);
    REQUIRE(json_get_string(chunk, "type"));
    ++*(size_t *)count;
    json_free(chunk);
}

static void check_reply(const struct state *state, const cJSON *held, bool is_version_7)
{
    size_t first = state->transcript.messages.count, count = 0;
    while (first &&
           ((const struct message *)state->transcript.messages.items[first - 1])->role != ROLE_USER)
        first--;
    struct chat_answer answer;
    chat_answer_open(&answer, state, chat_span_at(state, first));
    struct chat_reply *reply = chat_reply_create(
        (struct chat_reply_settings){count_chunk, &count, is_version_7}, held, "answer");
    if (chat_reply_show(reply, &answer, state, true)) {
        size_t count_before = count;
        REQUIRE(chat_reply_show(reply, &answer, state, true) && count == count_before);
        chat_reply_end(reply, &answer);
    } else {
        REQUIRE(held);
    }
    chat_reply_free(reply);
    chat_answer_close(&answer);
}

/* The thread has the messages of all lines so far, so a client may hold other ones than it. */
static void check(struct state *state, const cJSON *body)
{
    struct error error;
    struct chat_input input;
    if (!chat_input_parse(&input, body, true, "fresh", &error)) {
        REQUIRE(fuzz_is_error(&error, "invalid_request"));
        return;
    }
    struct signal *signal = signal_parse_run(json_copy(input.run), "desk", RUN_RECONNECTS, &error);
    REQUIRE(signal || fuzz_is_error(&error, "invalid_request"));
    if (signal) {
        check_reply(state, input.held, false);
        check_reply(state, input.held, true);
        LIST_EACH (const struct message, message, &signal->messages) {
            if (message->role == ROLE_USER)
                check_content(message);
            transcript_put(&state->transcript, message_copy(message));
        }
        check_reply(state, NULL, false);
        json_free(chat_history_page(state, (struct message_page){.limit = 2}));
    }
    signal_free(signal);
    chat_input_free(&input);
}

void fuzz_one(const char *bytes, size_t length)
{
    struct state state = {0};
    cJSON *bodies = fuzz_parse_lines(bytes, length);
    JSON_EACH (body, bodies)
        check(&state, body);
    json_free(bodies);
    state_free(&state);
}
