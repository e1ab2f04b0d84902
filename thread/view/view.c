#include "view/view.h"

#include <stdlib.h>

#include "agui/snapshot.h"
#include "base/limits.h"
#include "base/memory.h"
#include "view/history_match.h"
#include "view/run_envelope.h"

struct view {
    struct run_envelope run;
    bool spared_reasoning; /* the last snapshot had none, so the client has kept what it held */
    bool spared_activity;  /* likewise, and it may come back out of place under the same id */
    bool has_left_out_raw;
    size_t raw_bytes_max;
    view_sink *sink;
    void *context;
    struct view_cache *cache;

    struct member_view_watcher watcher;
    struct member_view *member_view; /* NULL until the run has a member */
    const struct state *state;       /* that the member view was last given */
};

/* Frees the text. */
static void send_text(struct view *view, struct buffer *text)
{
    view->sink(view->context, text->data, text->length);
    buffer_free(text);
}

static void send_shared(struct view *view, const struct shared_buffer *event)
{
    view->sink(view->context, shared_buffer_data(event), shared_buffer_length(event));
}

static void send_event(void *view, const struct event *event)
{
    struct buffer text = {0};
    event_write(&text, event);
    send_text(view, &text);
}

static void send_notice(struct view *view, const cJSON *notice)
{
    send_event(view, &(struct event){EVENT_CUSTOM, .text = EVENT_NOTICE_NAME, .value = notice});
}

struct view *view_create(const char *thread_id, view_sink *sink, void *context)
{
    struct view *view = memory_allocate(sizeof *view);
    view->run =
        (struct run_envelope){memory_copy_string(thread_id), .send = send_event, .context = view};
    view->raw_bytes_max = SIZE_MAX;
    view->sink = sink;
    view->context = context;
    return view;
}

void view_free(struct view *view)
{
    if (!view)
        return;
    member_view_free(view->member_view);
    free(view->run.thread_id);
    free(view->run.run_id);
    free(view);
}

void view_use_cache(struct view *view, struct view_cache *cache)
{
    view->cache = cache;
}

void view_limit_raw(struct view *view, size_t event_bytes_max)
{
    view->raw_bytes_max = event_bytes_max;
}

static void send_messages(struct view *view, const struct message_snapshot *snapshot, bool reorders)
{
    if (reorders) {
        struct buffer clearing = {0};
        message_snapshot_write_clearing(&clearing, snapshot);
        send_text(view, &clearing);
    }
    send_shared(view, snapshot->event);
    JSON_EACH (notice, snapshot->notices)
        send_notice(view, notice);
    view->spared_reasoning = !snapshot->has_reasoning;
    view->spared_activity = !snapshot->has_activity || (view->spared_activity && !reorders);
}

/* What it has shown of members is a view's own, so a snapshot with that is not cached. */
static void send_snapshot(struct view *view, const struct state *state, enum message_form form,
                          bool reorders)
{
    struct list members = {0};
    member_view_list_messages(view->member_view, &members);
    if (members.count == 0) {
        send_messages(view, view_cache_snapshot(view->cache, state, form), reorders);
        return;
    }
    struct message_window window;
    message_window_open(&window, state, &members);
    struct message_snapshot *snapshot = message_snapshot_create(&window, form);
    send_messages(view, snapshot, reorders);
    message_snapshot_free(snapshot);
    message_window_close(&window);
    message_list_free(&members);
}

static void send_snapshot_for_members(void *context)
{
    struct view *view = context;
    send_snapshot(view, view->state, MESSAGE_SHOWN, false);
}

/* Members are shown for as long as their turn is at work. */
static void show_members(struct view *view, const struct state *state)
{
    bool is_working = state->awake && state_turn_status(state) == TURN_OPEN;
    if (!view->member_view && is_working && state->family.children.count)
        view->member_view = member_view_create(
            (struct member_view_audience){send_event, send_snapshot_for_members, view},
            view->watcher);
    view->state = state;
    if (view->member_view)
        (is_working ? member_view_update : member_view_dismiss)(view->member_view, state);
    if (!state->awake) {
        member_view_free(view->member_view);
        view->member_view = NULL;
    }
}

void view_watch_members(struct view *view, struct member_view_watcher watcher)
{
    view->watcher = watcher;
}

void view_follow_member(struct view *view, const char *thread_id, const struct state *state,
                        const struct entry *entry)
{
    member_view_follow(view->member_view, thread_id, state, entry);
}

bool view_has_members(const struct view *view)
{
    return view->member_view && !member_view_is_empty(view->member_view);
}

/* Whether a snapshot could now take from the client what an earlier one could not. */
static bool can_drop(const struct view *view, const struct state *state, enum message_role role)
{
    return state->has_lost_messages &&
           message_window_has_role(view_cache_window(view->cache, state), role);
}

static void send_last_snapshot(struct view *view, const struct state *state)
{
    bool reorders = state->disordered || family_count_relays(&state->family) ||
                    (view->spared_activity && can_drop(view, state, ROLE_ACTIVITY));
    if (reorders || (view->spared_reasoning && can_drop(view, state, ROLE_REASONING)))
        send_snapshot(view, state, MESSAGE_SHOWN, reorders);
}

static void send_state_cut(struct view *view)
{
    cJSON *notice = event_make_notice("state_cut", "the state was left out (limits.snapshotSize)");
    send_notice(view, notice);
    json_free(notice);
}

/* `held` is the state that the client is known to have, if any. */
static void send_state(struct view *view, const struct state *state, const cJSON *held)
{
    if (!state->transcript.state && json_is_empty(held))
        return;
    const struct shared_buffer *event = view_cache_state(view->cache, state);
    if (event)
        send_shared(view, event);
    else
        send_state_cut(view);
}

static void send_open_items(struct view *view, const struct state *state)
{
    const struct list *events = view_cache_open_items(view->cache, state);
    LIST_EACH (const struct shared_buffer, event, events)
        send_shared(view, event);
}

static bool follows_latest_turn(const struct state *state, const char *message_id)
{
    return message_id &&
           (state_find_queued(state, message_id) ||
            table_get(&state->history.outcome_of_message, message_id) == state->turn.outcome);
}

bool view_start_run(struct view *view, const struct state *state, const struct signal *request,
                    const struct verdict *verdict)
{
    view->run.run_id = memory_copy_string(request->run_id);
    view->run.carried_resume = request->answers.count > 0 && request->mode != RUN_ONLY_CONNECTS;
    view->spared_activity = true; /* a request does not show what the client holds of it */
    run_envelope_start(&view->run, state, request->parent_run_id);

    bool reconnects = verdict->kind != VERDICT_ACCEPTED;
    enum history_match match =
        history_match_of(&request->messages, view_cache_window(view->cache, state), state);
    if (reconnects || match != MATCH_EQUAL ||
        (view->run.carried_resume && state->questions.count) || state->transcript.openers.count)
        send_snapshot(view, state, MESSAGE_BLANKED,
                      match == MATCH_DISORDERED || family_count_relays(&state->family));
    if (reconnects || !json_equal(request->state, state->transcript.state))
        send_state(view, state, request->state);
    send_open_items(view, state);
    JSON_EACH (notice, verdict->notices)
        send_notice(view, notice);
    show_members(view, state);

    if (!state->awake)
        run_envelope_end(&view->run, state, false,
                         !verdict->notices && follows_latest_turn(state, verdict->message_id));
    return !state->awake;
}

void view_start_watch(struct view *view, const struct state *state, bool holds_messages)
{
    run_envelope_start(&view->run, state, NULL);
    send_snapshot(view, state, MESSAGE_BLANKED,
                  holds_messages && (state->was_disordered || family_count_relays(&state->family)));
    send_state(view, state, NULL);
    send_open_items(view, state);
    show_members(view, state);
    if (!state->awake)
        run_envelope_end(&view->run, state, false, false);
}

bool view_follow_record(struct view *view, const struct state *state)
{
    if (state->update == UPDATE_WAKE) {
        view_start_watch(view, state, false);
        return false;
    }
    show_members(view, state);
    if (state->update == UPDATE_REST) {
        send_last_snapshot(view, state);
        run_envelope_end(&view->run, state, true, state->turn_was_open);
    } else if (state->update != UPDATE_NONE && state->awake) {
        send_snapshot(view, state, MESSAGE_SHOWN, state->update == UPDATE_REORDER);
    }
    return state->update == UPDATE_REST;
}

static void follow_state(struct view *view, const struct state *state, const struct event *event)
{
    if ((int64_t)view_cache_state_bytes(view->cache, state) > limits.snapshot_bytes) {
        send_state_cut(view);
        return;
    }
    /* Only its type and its state or patch, as nearly always, so all readers get the same. */
    if (cJSON_GetArraySize(event->json) == 2 && state->transcript.state) {
        send_state(view, state, NULL);
        return;
    }
    struct buffer text = {0};
    snapshot_write_state(&text, &state->transcript, event);
    if ((int64_t)text.length <= limits.snapshot_bytes)
        view->sink(view->context, text.data, text.length);
    else
        send_state_cut(view);
    buffer_free(&text);
}

static void follow_without_raw(struct view *view, const struct state *state, struct event event)
{
    if (!view->has_left_out_raw) {
        cJSON *notice =
            event_make_notice("event_cut", "raw data was left out, since this client is behind");
        send_notice(view, notice);
        json_free(notice);
        view->has_left_out_raw = true;
    }
    cJSON *rest = json_borrow_without(event.json, (const char *[]){"rawEvent", NULL});
    event.json = rest;
    if (event.type == EVENT_STATE_SNAPSHOT)
        follow_state(view, state, &event);
    else if (event.type != EVENT_RAW)
        send_event(view, &event);
    json_free(rest);
}

static void follow_event(struct view *view, const struct state *state, const struct entry *entry)
{
    const struct event *event = &entry->event;
    /* An agent's own snapshot would take the queued messages away. */
    if (event->type == EVENT_MESSAGES_SNAPSHOT)
        send_snapshot(view, state, MESSAGE_SHOWN, false);
    else if (entry->length > view->raw_bytes_max && event_has_raw(event))
        follow_without_raw(view, state, *event);
    else if (event->type == EVENT_STATE_SNAPSHOT)
        follow_state(view, state, event);
    else
        view->sink(view->context, entry->bytes, entry->length);
}

bool view_follow(struct view *view, const struct state *state, const struct entry *entry)
{
    /* Events that come just before the thread wakes are covered by the snapshot that follows. */
    if (entry->kind == ENTRY_EVENT && state->awake)
        follow_event(view, state, entry);
    return entry->kind == ENTRY_RECORD && view_follow_record(view, state);
}
