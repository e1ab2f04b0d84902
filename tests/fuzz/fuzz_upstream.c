/* An agent's events, one on each line, taken through the intake into a turn. A client that watches
 * from the start and one that joins half way each get a valid run, and end with the thread's
 * messages and state. So does a node that reads only the journal. */
#include <stdlib.h>
#include <string.h>

#include "agui/apply.h"
#include "agui/intake/intake.h"
#include "base/memory.h"
#include "base/text.h"
#include "core/core.h"
#include "support/fuzz.h"
#include "view/view.h"

enum {
    NOW_MS = 1000000
};

static const char request[] =
    "{\"type\":\"run\",\"agent\":\"desk\",\"threadId\":\"t\",\"runId\":\"r\","
    "\"sender\":{\"user\":\"ada\"},\"messages\":["
    "{\"id\":\"r\",\"role\":\"reasoning\",\"content\":\"Hm\"},"
    "{\"id\":\"a\",\"role\":\"assistant\",\"toolCalls\":"
    "[{\"id\":\"c\",\"function\":{\"name\":\"find\",\"arguments\":\"{}\"}}]},"
    "{\"id\":\"t\",\"role\":\"tool\",\"toolCallId\":\"c\",\"content\":\"ok\"},"
    "{\"id\":\"p\",\"role\":\"activity\",\"activityType\":\"plan\",\"content\":{}},"
    "{\"id\":\"u\",\"role\":\"user\",\"content\":\"Hi\"}]}";

struct client {
    struct view *view; /* NULL until it joins */
    struct view_cache *cache;
    struct intake *intake;
    struct transcript transcript;
};

struct world {
    struct core *core;
    struct core_output output;
    bool had_bare_delta;
    struct state holder, mirror, journal;
    struct client clients[2];
};

static void on_client_event(void *context, const cJSON *json)
{
    struct client *client = context;
    struct event event;
    struct error error;
    REQUIRE(!event_read(&event, json) || apply_event(&client->transcript, &event, &error));
}

static void on_response(void *context, const char *bytes, size_t length)
{
    struct client *client = context;
    struct error error;
    cJSON *json = json_parse_stored(bytes, length, &error);
    REQUIRE(json && intake_feed(client->intake, json, &error));
    json_free(json);
}

static void join(struct client *client, const struct state *mirror)
{
    client->view = view_create("t", on_response, client);
    client->cache = view_cache_create();
    view_use_cache(client->view, client->cache);
    client->intake = intake_create("unused", on_client_event, client);
    transcript_open_draft(&client->transcript);
    view_start_watch(client->view, mirror, false);
}

static void publish(struct world *world)
{
    struct buffer lines = {0};
    batch_take(&world->output.batch, &lines);
    for (const char *cursor = buffer_string(&lines); *cursor;) {
        struct entry entry;
        REQUIRE(entry_parse(&entry, &cursor) && state_apply(&world->mirror, &entry));
        REQUIRE(entry.kind != ENTRY_RECORD || state_apply(&world->journal, &entry));
        for (size_t index = 0; index < COUNT_OF(world->clients); index++) {
            if (!world->clients[index].view)
                continue;
            view_cache_clear(world->clients[index].cache);
            view_follow(world->clients[index].view, &world->mirror, &entry);
        }
        json_free(entry.json);
    }
    buffer_free(&lines);
}

/* What the agent sends after the core has given up on it is not read. */
static void step(struct world *world, struct input input)
{
    input.now_ms = NOW_MS;
    input.effect_id = world->holder.turn.model.running_offset;
    if ((input.effect_id || input.kind == INPUT_SIGNAL) && !core_splice(&input, &world->output))
        core_step(world->core, &input, &world->output);
    publish(world);
}

/* A bare delta that follows another comes as a response would report it. */
static void on_agent_event(void *context, const cJSON *json)
{
    struct world *world = context;
    struct event event;
    bool is_bare = event_read(&event, json) && !event.json;
    step(world, is_bare && world->had_bare_delta
                    ? (struct input){INPUT_UPSTREAM_DELTA, .upstream_delta = &event}
                    : (struct input){INPUT_UPSTREAM_EVENT, .upstream_event = json});
    world->had_bare_delta = is_bare;
}

static void run_agent(struct world *world, const cJSON *events)
{
    struct intake *intake = intake_create("made", on_agent_event, world);
    struct upstream_result result = {.sent = true};
    int until_joining = cJSON_GetArraySize(events) / 2;
    for (const cJSON *event = events->child; event && !result.failed; event = event->next) {
        if (until_joining-- == 0)
            join(&world->clients[1], &world->mirror);
        result.failed = !intake_feed(intake, event, &result.error);
    }
    if (!result.failed && !intake_is_complete(intake))
        result.failed = !error_set(&result.error, "upstream_truncated", "it broke off");
    intake_free(intake);
    step(world, (struct input){INPUT_UPSTREAM_RESULT, .upstream_result = &result});
}

/* A client cannot always be made to drop reasoning and activity. */
static void check_same(const struct transcript *thread, const struct transcript *copy,
                       bool is_client)
{
    size_t index = 0;
    LIST_EACH (const struct message, message, &copy->messages) {
        bool is_aside = message->role == ROLE_REASONING || message->role == ROLE_ACTIVITY;
        if (is_client && is_aside && !transcript_find(thread, message->id))
            continue;
        const struct message *expected = list_at(&thread->messages, index++);
        REQUIRE(expected && message_equal(message, expected));
    }
    REQUIRE(index == thread->messages.count);
    REQUIRE(json_equal(thread->state, copy->state));
}

static void leave(struct client *client, const struct transcript *thread)
{
    if (!client->view)
        return;
    REQUIRE(intake_is_complete(client->intake));
    check_same(thread, &client->transcript, true);
    view_free(client->view);
    view_cache_free(client->cache);
    intake_free(client->intake);
    transcript_free(&client->transcript);
}

void fuzz_one(const char *bytes, size_t length)
{
    struct world world = {0};
    struct agent agent = {.name = "desk", .steps_max = 1, .model.retry = RETRY_POLICY_DEFAULT};
    agent.upstream = (struct upstream *)&world; /* the core never looks inside */
    struct list agents = {(void *[]){&agent}, .count = 1};
    world.core =
        core_create(&world.holder, (struct core_settings){"t", "token", .agents = &agents});
    struct error error;
    struct signal *signal =
        signal_parse_stored(json_parse_stored(request, sizeof request - 1, &error), &error);
    step(&world, (struct input){INPUT_SIGNAL, .ticket = "ticket", .signal = signal});
    signal_free(signal);
    join(&world.clients[0], &world.mirror);

    cJSON *events = fuzz_parse_lines(bytes, length);
    run_agent(&world, events);
    json_free(events);

    const struct transcript *thread = &world.holder.transcript;
    check_same(thread, &world.mirror.transcript, false);
    check_same(thread, &world.journal.transcript, false);
    for (size_t index = 0; index < COUNT_OF(world.clients); index++)
        leave(&world.clients[index], thread);
    core_free(world.core);
    batch_free(&world.output.batch);
    list_free_all(&world.output.effects);
    state_free(&world.holder);
    state_free(&world.mirror);
    state_free(&world.journal);
}
