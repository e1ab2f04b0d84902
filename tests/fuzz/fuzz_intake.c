/* An agent's events, one on each line. What the intake lets through passes a second intake
 * unchanged, and keeps a transcript valid, which a patch that fails leaves alone. Wherever the
 * stream stops, the transcript knows how to end the run, and discarding its draft brings back what
 * it held before. */
#include <stdlib.h>

#include "agui/apply.h"
#include "agui/intake/intake.h"
#include "agui/items.h"
#include "base/text.h"
#include "support/fuzz.h"

static const char history[] =
    "{\"type\":\"MESSAGES_SNAPSHOT\",\"messages\":["
    "{\"id\":\"u\",\"role\":\"user\",\"content\":[{\"type\":\"text\",\"text\":\"Hi\"}]},"
    "{\"id\":\"r\",\"role\":\"reasoning\",\"content\":\"Hm\"},"
    "{\"id\":\"a\",\"role\":\"assistant\",\"toolCalls\":"
    "[{\"id\":\"c\",\"function\":{\"name\":\"find\",\"arguments\":\"{}\"}}]},"
    "{\"id\":\"t\",\"role\":\"tool\",\"toolCallId\":\"c\",\"content\":\"ok\"},"
    "{\"id\":\"p\",\"role\":\"activity\",\"activityType\":\"plan\",\"content\":{}}]}";

static const char run_finished[] = "{\"type\":\"RUN_FINISHED\",\"threadId\":\"t\",\"runId\":\"r\"}";

struct client {
    struct intake *intake;
    const cJSON *expected; /* from the intake, next */
    bool running;
    struct transcript transcript;
};

/* Returns the messages and the state, for the caller to free. */
static char *print_transcript(const struct transcript *transcript)
{
    struct buffer text = {0};
    message_list_write(&text, &transcript->messages, MESSAGE_STORED);
    json_write(&text, transcript->state);
    return buffer_take(&text);
}

static void check_transcript(const struct transcript *transcript)
{
    REQUIRE(transcript->by_id.count == transcript->messages.count);
    LIST_EACH (const struct message, message, &transcript->messages) {
        REQUIRE(transcript_find(transcript, message->id) == message);
        LIST_EACH (const struct tool_call, call, &message->calls)
            REQUIRE(transcript_find_call(transcript, call->id));

        struct error error;
        cJSON *stored = message_to_json(message, MESSAGE_STORED);
        struct message *again = message_parse(stored, MESSAGE_STORED, &error);
        REQUIRE(again && message_equal(message, again));
        message_free(again);
        json_free(stored);
    }
}

static void apply(void *context, const struct event *event)
{
    struct client *client = context;
    struct error error;
    bool is_patch = event->type == EVENT_STATE_DELTA || event->type == EVENT_ACTIVITY_DELTA;
    char *before = is_patch ? print_transcript(&client->transcript) : NULL;
    if (!apply_event(&client->transcript, event, &error)) {
        char *after = print_transcript(&client->transcript);
        REQUIRE(fuzz_is_error(&error, "invalid_patch") && text_equal(before, after));
        free(after);
    }
    free(before);
}

static void on_second_event(void *context, const cJSON *json)
{
    struct client *client = context;
    REQUIRE(json_equal(json, client->expected));
    client->expected = NULL;
}

static void on_event(void *context, const cJSON *json)
{
    struct client *client = context;
    struct error error;
    client->expected = json;
    REQUIRE(intake_feed(client->intake, json, &error));
    REQUIRE(!client->expected);

    struct event event;
    if (event_read(&event, json)) {
        REQUIRE(client->running);
        apply(client, &event);
        return;
    }
    const char *type = json_get_string(json, "type");
    client->running = text_equal(type, "RUN_STARTED");
    if (text_equal(type, "RUN_ERROR"))
        items_close(&client->transcript, apply, client);
    else
        REQUIRE(client->running || text_equal(type, "RUN_FINISHED"));
    REQUIRE(!client->transcript.openers.count);
}

static void on_closing_event(void *context, const struct event *event)
{
    cJSON *json = event_to_json(event);
    on_event(context, json);
    json_free(json);
}

static void finish_run(struct client *client)
{
    struct error error;
    items_close(&client->transcript, on_closing_event, client);
    cJSON *json = json_parse_text(run_finished, &error);
    on_event(client, json);
    json_free(json);
}

static void add_history(struct client *client)
{
    struct error error;
    struct event event;
    cJSON *json = json_parse_text(history, &error);
    REQUIRE(event_read(&event, json));
    apply(client, &event);
    json_free(json);
}

static void feed(struct client *client, const char *bytes, size_t length)
{
    cJSON *events = fuzz_parse_lines(bytes, length);
    struct intake *intake = intake_create("made", on_event, client);
    JSON_EACH (event, events) {
        struct error error;
        if (!intake_feed(intake, event, &error)) {
            REQUIRE(fuzz_is_error(&error, "upstream_malformed"));
            break;
        }
        REQUIRE(intake_is_complete(intake) == intake_is_complete(client->intake));
    }
    intake_free(intake);
    json_free(events);
}

void fuzz_one(const char *bytes, size_t length)
{
    struct client client = {0};
    client.intake = intake_create("unused", on_second_event, &client);
    add_history(&client);
    char *before = print_transcript(&client.transcript);

    transcript_open_draft(&client.transcript);
    feed(&client, bytes, length);
    if (client.running)
        finish_run(&client);
    check_transcript(&client.transcript);

    transcript_discard_draft(&client.transcript);
    check_transcript(&client.transcript);
    char *after = print_transcript(&client.transcript);
    REQUIRE(text_equal(before, after));

    free(before);
    free(after);
    transcript_free(&client.transcript);
    intake_free(client.intake);
}
