#include "client.h"

#include <string.h>

#include "agents.h"
#include "agui/intake.h"
#include "check.h"
#include "mirror.h"
#include "node.h"
#include "view/view.h"

enum {
    CLIENT_COUNT = 4
};

static struct client {
    const char *name;
    bool only_watches;
    struct replica replica;
    const struct delivery *awaited; /* until its verdict */
    const char *run_id;             /* of its request */
    struct view *view;              /* while its response is open */
    struct intake *intake;
    size_t events_left; /* until its connection breaks */
} clients[CLIENT_COUNT];

/* Follows a member for one response. */
struct member_watch {
    struct client *client;
    const char *thread_id;
    struct mirror *mirror;
};

static struct list deliveries;   /* on their way to the gateway */
static struct mirror *mirror;    /* of the clients' thread */
static const struct state *seen; /* by that */

static void hang_up(struct client *client)
{
    view_free(client->view);
    intake_free(client->intake);
    client->view = NULL;
    client->intake = NULL;
    client->awaited = NULL;
}

void client_end(void)
{
    for (size_t index = 0; index < CLIENT_COUNT; index++) {
        hang_up(&clients[index]);
        replica_free(&clients[index].replica);
    }
    list_free(&deliveries);
    mirror_close(mirror);
}

static void on_valid_event(void *context, const cJSON *event)
{
    struct client *client = context;
    if (client->run_id && json_get(event, "runId"))
        SIM_CHECK(CHECK_VALID_RUN, sim_is(event, "runId", client->run_id),
                  "%s is sent another run's id.", client->name);
    replica_apply(&client->replica, event);
}

static void on_event(void *context, const char *json, size_t length)
{
    struct client *client = context;
    if (client->events_left == 0)
        return;
    client->events_left--;
    sim_trace("        %s gets %.*s", client->name, (int)length, json);
    struct error error;
    cJSON *event = json_parse(json, length, &error);
    SIM_CHECK(CHECK_VALID_RUN, event && intake_feed(client->intake, event, &error), "%s: %s",
              client->name, error.message);
    json_free(event);
}

/* A snapshot takes reasoning or activity from a client only in exchange for more of its kind. */
static bool is_undroppable(const cJSON *held, const struct list *messages)
{
    if (!sim_is(held, "role", "reasoning") && !sim_is(held, "role", "activity"))
        return false;
    LIST_EACH (const struct message, message, messages) {
        if (sim_is(held, "role", message_role_name(message->role)))
            return false;
    }
    return true;
}

static void check_messages_held(const struct client *client)
{
    struct list messages = {0};
    state_list_messages(seen, &messages);
    size_t count = 0;
    LIST_EACH (const cJSON, held, &client->replica.messages) {
        if (is_undroppable(held, &messages))
            continue;
        const struct message *message = list_at(&messages, count++);
        cJSON *expected = message ? message_to_json(message, MESSAGE_SHOWN) : NULL;
        SIM_CHECK(CHECK_CONVERGENCE, json_equal(held, expected),
                  "As message %zu, %s holds %s\nand the thread has %s", count, client->name,
                  sim_print(held), sim_print(expected));
        json_free(expected);
    }
    const struct message *missing = list_at(&messages, count);
    SIM_CHECK(CHECK_CONVERGENCE, !missing, "%s lacks %s.", client->name, missing->id);
    list_free(&messages);
}

static void check_equal(const struct client *client, const char *part, const cJSON *held,
                        const cJSON *expected)
{
    SIM_CHECK(CHECK_CONVERGENCE,
              json_is_empty(held) ? json_is_empty(expected) : json_equal(held, expected),
              "As its %s, %s holds %s and the thread has %s", part, client->name, sim_print(held),
              sim_print(expected));
}

static void check_ended_run(const struct client *client)
{
    const struct state *state = seen;
    SIM_CHECK(CHECK_VALID_RUN, intake_is_complete(client->intake),
              "The run of %s ends without a terminal event.", client->name);
    check_messages_held(client);
    check_equal(client, "state", client->replica.state, state->transcript.state);
    if (state_has_open_interrupt(state))
        check_equal(client, "interrupts", json_get(client->replica.outcome, "interrupts"),
                    sim_keep(state_interrupts(state)));
    sim_count("run converged");
}

static void after_events(struct client *client, bool run_has_ended)
{
    if (client->events_left == 0)
        sim_trace("        %s loses its connection", client->name);
    else if (run_has_ended)
        check_ended_run(client);
    if (client->events_left == 0 || (run_has_ended && !client->only_watches))
        hang_up(client);
}

static const cJSON *find_held(const struct client *client, const char *member_id, const char *id)
{
    size_t length = strlen(member_id);
    LIST_EACH (const cJSON, held, &client->replica.messages) {
        const char *name = json_get_string(held, "id");
        if (strncmp(name, member_id, length) == 0 && name[length] == '/' &&
            text_equal(name + length + 1, id))
            return held;
    }
    return NULL;
}

/* A composite is shown through its members. */
static void check_member_held(const struct member_watch *member_watch, const struct state *state)
{
    const struct list *messages = &state->transcript.messages;
    for (size_t index = messages->count; index-- > 0 && !state->turn.plan;) {
        const struct message *message = messages->items[index];
        if (message->role == ROLE_USER)
            return;
        if (message->role != ROLE_ASSISTANT || !message->text.length)
            continue;
        const cJSON *held = find_held(member_watch->client, member_watch->thread_id, message->id);
        SIM_CHECK(CHECK_CONVERGENCE, sim_is(held, "content", message->text.data),
                  "%s holds %s, and %s has \"%s\" as %s.", member_watch->client->name,
                  sim_print(held), member_watch->thread_id, message->text.data, message->id);
        sim_count("member's text shown");
    }
}

/* Until a member has heard that it is to go on, its thread shows an ending that no longer stands.
 */
static bool is_outdated(const struct member_watch *member_watch, const struct state *state)
{
    const struct family *parents = &store_open(state->family.parent.id)->state.family;
    const struct child *child = family_find_child(parents, member_watch->thread_id);
    return !child || !table_get(&state->history.signals, child->opening_id);
}

static void on_member_entry(void *context, const struct state *state, const struct stored *stored)
{
    const struct member_watch *member_watch = context;
    struct client *client = member_watch->client;
    view_follow_member(client->view, member_watch->thread_id, state,
                       stored ? &stored->entry : NULL);
    if (client->events_left && state_turn_status(state) != TURN_NONE &&
        !is_outdated(member_watch, state))
        check_member_held(member_watch, state);
    after_events(client, false);
}

static void *watch_member(void *context, const char *thread_id)
{
    const struct store *store = store_open(thread_id);
    struct member_watch *member_watch = sim_allocate(sizeof *member_watch);
    *member_watch = (struct member_watch){context, store->id,
                                          mirror_open(store, on_member_entry, member_watch)};
    return member_watch;
}

static void unwatch_member(void *watch)
{
    mirror_close(((struct member_watch *)watch)->mirror);
}

static void open_response(struct client *client)
{
    client->awaited = NULL;
    client->events_left = sim_trouble(10) ? sim_below(12) : SIZE_MAX;
    client->view = view_create(SIM_THREAD_ID, on_event, client);
    view_watch_members(client->view,
                       (struct member_view_watcher){watch_member, unwatch_member, client});
    client->intake = intake_create("client", on_valid_event, client);
    if (seen->awake && family_count_active(&seen->family))
        sim_count("response opened amid members");
}

static void take_verdict(const struct delivery *delivery, const struct verdict *verdict)
{
    for (struct client *client = clients; client < clients + CLIENT_COUNT; client++) {
        if (client->awaited != delivery)
            continue;
        if (verdict->kind == VERDICT_REFUSED) {
            hang_up(client);
            continue;
        }
        open_response(client);
        after_events(client,
                     view_start_run(client->view, seen, delivery->request->signal, verdict));
    }
}

static void on_entry(void *context, const struct state *state, const struct stored *stored)
{
    (void)context;
    if (!stored)
        return;
    for (struct client *client = clients; client < clients + CLIENT_COUNT; client++) {
        if (client->view)
            after_events(client, view_follow(client->view, state, &stored->entry));
    }
    struct verdict verdict;
    if (stored->delivery && verdict_read(&verdict, stored->entry.json, stored->delivery->ticket)) {
        take_verdict(stored->delivery, &verdict);
        verdict_free(&verdict);
    }
}

void client_begin(void)
{
    static const char *const names[CLIENT_COUNT] = {"ada", "bo", "cy", "the watcher"};
    for (size_t index = 0; index < CLIENT_COUNT; index++)
        clients[index] = (struct client){names[index], .only_watches = index + 1 == CLIENT_COUNT};
    mirror = mirror_open(store_root(), on_entry, NULL);
    seen = mirror_catch_up(mirror);
}

static void watch(struct client *client)
{
    hang_up(client);
    open_response(client);
    view_start_watch(client->view, seen, client->replica.messages.count > 0);
    after_events(client, !seen->awake);
}

/* `client` is NULL if no one will read the response. */
static void send(struct client *client, struct request *request)
{
    struct delivery *delivery = sim_allocate(sizeof *delivery);
    *delivery = (struct delivery){request, sim_name("ticket"), .store = store_root()};
    list_append(&deliveries, delivery);
    sim_trace("%s sends %s as %s", client ? client->name : "someone", request->name,
              delivery->ticket);
    if (!client)
        return;
    hang_up(client);
    client->awaited = delivery;
    client->run_id = request->signal->run_id;
}

bool client_send_request(void)
{
    if (sim_chance(25)) {
        send(NULL, requests_make_signal());
        return true;
    }
    struct client *client = &clients[sim_below(CLIENT_COUNT)];
    if ((client->view || client->awaited) && !sim_chance(15))
        return false;
    if (client->only_watches)
        watch(client);
    else
        send(client, requests_make_run(&client->replica));
    return true;
}

bool client_repeat_request(void)
{
    struct client *client = &clients[sim_below(CLIENT_COUNT)];
    struct request *request = client->awaited ? client->awaited->request : requests_pick_earlier();
    if (request)
        send(client->awaited ? client : NULL, request);
    return request != NULL;
}

bool client_deliver_request(void)
{
    struct delivery *delivery = sim_pick(&deliveries);
    if (!delivery)
        return false;
    list_remove(&deliveries, delivery);
    struct judgement judgement;
    mirror_catch_up(mirror);
    if (node_receive(delivery, &judgement))
        take_verdict(delivery, &judgement.verdict);
    judgement_free(&judgement);
    return true;
}

bool client_disconnect(void)
{
    struct client *client = &clients[sim_below(CLIENT_COUNT)];
    if (client->view)
        client->events_left = sim_below(4);
    return client->view != NULL;
}

static void reconnect(struct client *client)
{
    send(client, requests_make_connect(&client->replica));
    client_deliver_request();
}

void client_answer_everything(void)
{
    replica_free(&clients[0].replica);
    reconnect(&clients[0]);
    send(&clients[0], requests_make_closing(&clients[0].replica));
}

void client_reconnect_all(void)
{
    for (struct client *client = clients; client < clients + CLIENT_COUNT; client++) {
        if (client->only_watches)
            watch(client);
        else
            reconnect(client);
    }
}

void client_check_rest(void)
{
    for (const struct client *client = clients; client < clients + CLIENT_COUNT; client++)
        SIM_CHECK(CHECK_REST, client->only_watches || (!client->view && !client->awaited),
                  "The response to %s never ends.", client->name);
}
