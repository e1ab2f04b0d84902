#include "client.h"

#include <string.h>

#include "agents.h"
#include "agui/intake/intake.h"
#include "base/limits.h"
#include "check.h"
#include "fleet.h"
#include "follower.h"
#include "node/mirror/member_watch.h"
#include "view/interrupt_binding.h"
#include "view/view.h"

enum {
    CLIENT_COUNT = 4
};

static struct client {
    const char *name;
    bool only_watches;
    bool was_cut;     /* by a snapshot, or may be without being told */
    bool lacks_state; /* which was too large to send */
    struct replica replica;
    struct follower *follower; /* from its request until its response ends */
    struct request *awaited;   /* until its verdict */
    const struct state *whole; /* the thread as far as its response has come */
    const char *run_id;        /* of its request */
    struct view *view;         /* while its response is open */
    struct intake *intake;
    size_t events_left; /* until its connection breaks */
} clients[CLIENT_COUNT];

/* Of requests. Unlike a run, a signal names no earlier message, so it makes no one load them. */
static size_t signal_percent;

static void hang_up(struct client *client)
{
    view_free(client->view);
    intake_free(client->intake);
    follower_leave(client->follower);
    client->follower = NULL;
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
}

static void on_valid_event(void *context, const cJSON *event)
{
    struct client *client = context;
    if (client->run_id && json_get(event, "runId"))
        SIM_CHECK(CHECK_VALID_RUN, sim_is(event, "runId", client->run_id),
                  "%s is sent another run's id.", client->name);
    client->was_cut |= sim_is(json_get(event, "value"), "code", "snapshot_cut");
    client->lacks_state |= sim_is(json_get(event, "value"), "code", "state_cut");
    client->lacks_state &= !sim_is(event, "type", "STATE_SNAPSHOT");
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

static void check_message_held(const struct client *client, const cJSON *held,
                               const struct message *message)
{
    cJSON *expected = message ? message_to_json(message, MESSAGE_SHOWN) : NULL;
    SIM_CHECK(CHECK_CONVERGENCE, json_equal(held, expected), "%s holds %s\nwhere the thread has %s",
              client->name, sim_print(held), sim_print(expected));
    json_free(expected);
}

static void check_messages_held(const struct client *client, const struct list *messages)
{
    size_t count = 0;
    LIST_EACH (const cJSON, held, &client->replica.messages) {
        if (!is_undroppable(held, messages))
            check_message_held(client, held, list_at(messages, count++));
    }
    const struct message *missing = list_at(messages, count);
    SIM_CHECK(CHECK_CONVERGENCE, !missing, "%s lacks %s.", client->name, missing->id);
}

/* After a snapshot that was cut, a client puts last what reaches it of the earlier messages. It
 * also keeps its reasoning and activity while a snapshot has none. */
static void check_some_messages_held(const struct client *client, const struct list *messages)
{
    struct message_window window;
    message_window_open(&window, client->whole, NULL);
    bool is_before_window = window.has_earlier;
    LIST_EACH (const cJSON, held, &client->replica.messages) {
        const struct message *own = NULL;
        LIST_EACH (const struct message, message, messages)
            own = sim_is(held, "id", message->id) ? message : own;
        /* A view does not look at what a client holds in front of its window. */
        is_before_window &= !own || !message_window_has_id(&window, own->id);
        if ((own || !is_before_window) && !sim_is(held, "role", "reasoning") &&
            !sim_is(held, "role", "activity"))
            check_message_held(client, held, own);
    }
    message_window_close(&window);
    sim_count("run converged on a cut snapshot");
}

static void check_equal(const struct client *client, const char *part, const cJSON *held,
                        const cJSON *expected)
{
    SIM_CHECK(CHECK_CONVERGENCE,
              json_is_empty(held) ? json_is_empty(expected) : json_equal(held, expected),
              "As its %s, %s holds %s and the thread has %s", part, client->name, sim_print(held),
              sim_print(expected));
}

static void check_interrupts(struct client *client, const struct state *state)
{
    const cJSON *held = json_get(client->replica.outcome, "interrupts");
    const cJSON *binding = json_get(json_get(json_first(held), "metadata"), INTERRUPT_BINDING_KEY);
    const char *run_id = json_get_string(binding, "interruptedRunId");
    cJSON *expected = cJSON_CreateArray();
    JSON_EACH (interrupt, sim_keep(state_interrupts(state)))
        json_append(expected, interrupt_binding_add(interrupt, run_id));
    check_equal(client, "interrupts", held, sim_keep(expected));
}

static void check_ended_run(struct client *client)
{
    const struct state *state = client->whole;
    SIM_CHECK(CHECK_VALID_RUN, intake_is_complete(client->intake),
              "The run of %s ends without a terminal event.", client->name);
    struct list messages = {0};
    state_list_messages(state, &messages);
    client->was_cut |= message_window_is_full(&messages);
    (client->was_cut ? check_some_messages_held : check_messages_held)(client, &messages);
    list_free(&messages);
    if (!client->lacks_state)
        check_equal(client, "state", client->replica.state, state->transcript.state);
    if (state_has_open_interrupt(state))
        check_interrupts(client, state);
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
static void check_member_held(const struct client *client, const char *thread_id,
                              const struct state *state)
{
    const struct list *messages = &state->transcript.messages;
    for (size_t index = messages->count; index-- > 0 && !state->turn.plan;) {
        const struct message *message = messages->items[index];
        if (message->role == ROLE_USER)
            return;
        if (message->role != ROLE_ASSISTANT || !message->text.length)
            continue;
        const cJSON *held = find_held(client, thread_id, message->id);
        SIM_CHECK(CHECK_CONVERGENCE, sim_is(held, "content", message->text.data),
                  "%s holds %s, and %s has \"%s\" as %s.", client->name, sim_print(held), thread_id,
                  message->text.data, message->id);
        sim_count("member's text shown");
    }
}

/* Until a member has heard that it is to go on, its thread shows an ending that no longer stands.
 */
static bool is_outdated(const char *thread_id, const struct state *state)
{
    const struct family *parents = &ledger_open(state->family.parent.id)->state.family;
    const struct child *child = family_find_child(parents, thread_id);
    return !child || !table_get(&state->history.signals, child->opening_id);
}

/* The real node/mirror/member_watch.c calls this. */
SIM_WRAP(view_follow_member);

void wrap_view_follow_member(struct view *view, const char *thread_id, const struct state *state,
                             const struct entry *entry)
{
    struct client *client = clients;
    while (client->view != view)
        client++;
    real_view_follow_member(view, thread_id, state, entry);
    if (client->events_left && !client->was_cut && state_turn_status(state) != TURN_NONE &&
        !is_outdated(thread_id, state))
        check_member_held(client, thread_id, state);
    after_events(client, false);
}

static void *watch_member(void *context, const char *thread_id)
{
    const struct client *client = context;
    return member_watch_start(follower_node(client->follower), thread_id, client->view);
}

static void unwatch_member(void *watch)
{
    member_watch_leave(watch);
}

static void open_response(struct client *client, const struct state *whole)
{
    client->awaited = NULL;
    client->whole = whole;
    client->events_left = sim_trouble(10) ? sim_below(12) : SIZE_MAX;
    client->view = view_create(SIM_THREAD_ID, on_event, client);
    view_watch_members(client->view,
                       (struct member_view_watcher){watch_member, unwatch_member, client});
    client->intake = intake_create("client", on_valid_event, client);
    if (whole->awake && family_count_active(&whole->family))
        sim_count("response opened amid members");
}

static void on_arrived(void *context, const struct thread_reading *reading,
                       const struct state *whole, const struct signal *signal,
                       const struct verdict *verdict)
{
    struct client *client = context;
    if (verdict && verdict->kind == VERDICT_REFUSED) {
        hang_up(client);
        return;
    }
    open_response(client, whole);
    view_use_cache(client->view, reading->cache);
    if (!signal)
        view_start_watch(client->view, reading->state, client->replica.messages.count > 0);
    after_events(client, signal ? view_start_run(client->view, reading->state, signal, verdict)
                                : !whole->awake);
}

static void on_entry(void *context, const struct thread_reading *reading, const struct entry *entry)
{
    struct client *client = context;
    view_use_cache(client->view, reading->cache);
    after_events(client, view_follow(client->view, reading->state, entry));
}

static bool takes_deltas(void *context)
{
    return !view_has_members(((const struct client *)context)->view);
}

/* A connection that is lost here is noticed at the next entry. */
static void on_delta(void *context, const struct state *whole, const struct entry *entry)
{
    view_follow(((struct client *)context)->view, whole, entry);
}

static void on_failure(void *context)
{
    hang_up(context);
}

static bool has_enough(void *context, const struct state *state, struct view_cache *cache)
{
    (void)context;
    return view_cache_has_conversation(cache, state);
}

void client_begin(void)
{
    static const char *const names[CLIENT_COUNT] = {"ada", "bo", "cy", "the watcher"};
    signal_percent = sim_chance(25) ? 90 : 25;
    for (size_t index = 0; index < CLIENT_COUNT; index++)
        clients[index] = (struct client){names[index], .only_watches = index + 1 == CLIENT_COUNT};
}

/* `client` is NULL if no one will read the response, and `request` for one that only watches. */
static void send_request(struct client *client, struct request *request)
{
    struct follower_order order = {ledger_root(), .request = request};
    sim_trace("%s sends %s", client ? client->name : "someone",
              request ? request->name : "nothing");
    if (!client) {
        follower_start(order, (struct follower_listener){0});
        return;
    }
    hang_up(client);
    client->awaited = request;
    client->run_id = request ? request->signal->run_id : NULL;
    client->follower =
        follower_start(order, (struct follower_listener){on_arrived, on_entry, on_failure, client,
                                                         has_enough, takes_deltas, on_delta});
}

bool client_send_request(void)
{
    if (sim_chance(signal_percent)) {
        send_request(NULL, requests_make_signal());
        return true;
    }
    struct client *client = &clients[sim_below(CLIENT_COUNT)];
    if (client->follower && !sim_chance(15))
        return false;
    send_request(client, client->only_watches ? NULL : requests_make_run(&client->replica));
    return true;
}

bool client_send_answers(void)
{
    struct client *client = &clients[sim_below(CLIENT_COUNT)];
    const cJSON *outcome = client->replica.outcome;
    if (client->follower || client->only_watches ||
        !(json_get(outcome, "interrupts") || json_get(outcome, "pendingToolCallIds")))
        return false;
    send_request(client, requests_make_answers(&client->replica));
    return true;
}

bool client_stop_members(void)
{
    LIST_EACH (const struct ledger, ledger, ledger_list()) {
        const struct state *state = &ledger->state;
        if (state->family.parent.id && state_turn_status(state) == TURN_OPEN &&
            (state->resources.count || (state->family.children.count && sim_chance(15)))) {
            send_request(NULL, requests_make_stop());
            return true;
        }
    }
    return false;
}

bool client_repeat_request(void)
{
    struct client *client = &clients[sim_below(CLIENT_COUNT)];
    struct request *request = client->awaited ? client->awaited : requests_pick_earlier();
    if (request)
        send_request(client->awaited ? client : NULL, request);
    return request != NULL;
}

bool client_disconnect(void)
{
    struct client *client = &clients[sim_below(CLIENT_COUNT)];
    if (client->view)
        client->events_left = sim_below(4);
    return client->view != NULL;
}

void client_connect_afresh(void)
{
    replica_free(&clients[0].replica);
    clients[0].was_cut = false;
    send_request(&clients[0], requests_make_connect(&clients[0].replica));
}

void client_answer_everything(void)
{
    send_request(&clients[0], requests_make_answers(&clients[0].replica));
}

void client_reconnect_all(void)
{
    for (struct client *client = clients; client < clients + CLIENT_COUNT; client++)
        send_request(client, client->only_watches ? NULL : requests_make_connect(&client->replica));
}

void client_check_rest(void)
{
    for (const struct client *client = clients; client < clients + CLIENT_COUNT; client++)
        SIM_CHECK(CHECK_REST, client->only_watches || !client->follower,
                  "The response to %s never ends.", client->name);
}
