#include "view/view.h"

#include <inttypes.h>
#include <stdlib.h>

#include "agui/items.h"
#include "agui/snapshot.h"
#include "base/limits.h"
#include "base/memory.h"
#include "core/agent/upstream/pause.h"
#include "view/history_match.h"

static const char reasoning_placeholder[] =
    "{\"id\":\"agui-gateway.reasoning\",\"role\":\"reasoning\",\"content\":\"\"}";
static const char activity_placeholder[] =
    "{\"id\":\"agui-gateway.activity\",\"role\":\"activity\","
    "\"activityType\":\"agui-gateway.placeholder\",\"content\":{}}";

struct view {
    char *thread_id;
    char *run_id; /* the request's, or NULL for a watch */
    bool carried_resume;
    bool spared_reasoning; /* the last snapshot had none, so the client has kept what it held */
    bool spared_activity;  /* likewise, and it may come back out of place under the same id */
    view_sink *sink;
    void *context;
    struct buffer event; /* empty between events, so that an idle response holds nothing */

    struct member_view_watcher watcher;
    struct member_view *member_view; /* NULL until the run has a member */
    const struct state *state;       /* that the member view was last given */
};

struct view *view_create(const char *thread_id, view_sink *sink, void *context)
{
    struct view *view = memory_allocate(sizeof *view);
    view->thread_id = memory_copy_string(thread_id);
    view->sink = sink;
    view->context = context;
    return view;
}

void view_free(struct view *view)
{
    if (!view)
        return;
    member_view_free(view->member_view);
    free(view->thread_id);
    free(view->run_id);
    free(view);
}

static void flush(struct view *view)
{
    view->sink(view->context, view->event.data, view->event.length);
    buffer_free(&view->event);
}

static void send_event(void *context, const struct event *event)
{
    struct view *view = context;
    event_write(&view->event, event);
    flush(view);
}

static void begin(struct view *view, const char *type)
{
    buffer_format(&view->event, "{\"type\":\"%s\"", type);
}

static void finish(struct view *view)
{
    buffer_append_byte(&view->event, '}');
    flush(view);
}

/* `woken` is false for a run that only catches up with a thread at rest. */
static void begin_envelope(struct view *view, const char *type, const struct state *state,
                           bool woken)
{
    begin(view, type);
    json_write_string_member(&view->event, "threadId", view->thread_id);
    if (view->run_id || (woken && state->run_id))
        json_write_string_member(&view->event, "runId",
                                 view->run_id ? view->run_id : state->run_id);
    else
        buffer_format(&view->event, ",\"runId\":\"run_%" PRId64 "\"",
                      woken ? state->woken_offset : state->offset);
}

static void send_start(struct view *view, const struct state *state, const char *parent_run_id)
{
    begin_envelope(view, "RUN_STARTED", state, state->awake);
    json_write_string_member(&view->event, "parentRunId", parent_run_id);
    json_write_string_member(&view->event, "protocolVersion", "1.0");
    finish(view);
}

static void write_snapshot(struct view *view, const struct list *messages, enum message_form form)
{
    begin(view, "MESSAGES_SNAPSHOT");
    buffer_append_string(&view->event, ",\"messages\":");
    message_list_write(&view->event, messages, form);
}

static void send_newest(struct view *view, const struct list *messages, enum message_form form)
{
    size_t first = message_list_fit(messages, messages->count, (size_t)limits.snapshot_bytes);
    const struct message *oldest;
    while ((oldest = list_at(messages, first)) && oldest->role == ROLE_TOOL)
        first++;
    write_snapshot(view, &(struct list){messages->items + first, .count = messages->count - first},
                   form);
    finish(view);

    cJSON *notice =
        event_make_notice("snapshot_cut", "earlier messages were left out (limits.snapshotSize)");
    json_set_string(notice, "before", oldest ? oldest->id : NULL);
    send_event(view, &(struct event){EVENT_CUSTOM, .text = EVENT_NOTICE_NAME, .value = notice});
    json_free(notice);
}

static void send_messages(struct view *view, const struct list *messages, enum message_form form)
{
    write_snapshot(view, messages, form);
    if ((int64_t)view->event.length <= limits.snapshot_bytes || messages->count == 0) {
        finish(view);
    } else {
        buffer_free(&view->event);
        send_newest(view, messages, form);
    }
}

static bool has_role(const struct list *messages, enum message_role role)
{
    LIST_EACH (const struct message, message, messages) {
        if (message->role == role)
            return true;
    }
    return false;
}

/* A snapshot never moves a message that the client has, so to reorder them it must lose them first.
 * It gives up reasoning or activity only for more of that kind, which the next one replaces. */
static void send_clearing(struct view *view, const struct list *messages)
{
    bool has_reasoning = has_role(messages, ROLE_REASONING);
    begin(view, "MESSAGES_SNAPSHOT");
    buffer_append_string(&view->event, ",\"messages\":[");
    if (has_reasoning)
        buffer_append_string(&view->event, reasoning_placeholder);
    if (has_role(messages, ROLE_ACTIVITY))
        buffer_format(&view->event, "%s%s", has_reasoning ? "," : "", activity_placeholder);
    buffer_append_byte(&view->event, ']');
    finish(view);
}

static void send_snapshot(struct view *view, const struct state *state, enum message_form form,
                          bool reorders)
{
    struct list messages = {0}, members = {0};
    state_list_messages(state, &messages);
    member_view_list_messages(view->member_view, &members);
    LIST_EACH (struct message, message, &members)
        list_append(&messages, message);
    if (reorders)
        send_clearing(view, &messages);
    send_messages(view, &messages, form);
    view->spared_reasoning = !has_role(&messages, ROLE_REASONING);
    view->spared_activity =
        !has_role(&messages, ROLE_ACTIVITY) || (view->spared_activity && !reorders);
    list_free(&messages);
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
static bool can_drop(const struct state *state, enum message_role role)
{
    return state->has_lost_messages && has_role(&state->transcript.messages, role);
}

static void send_last_snapshot(struct view *view, const struct state *state)
{
    bool reorders = state->disordered || family_count_relays(&state->family) ||
                    (view->spared_activity && can_drop(state, ROLE_ACTIVITY));
    if (reorders || (view->spared_reasoning && can_drop(state, ROLE_REASONING)))
        send_snapshot(view, state, MESSAGE_SHOWN, reorders);
}

static void send_state_cut(struct view *view)
{
    cJSON *notice = event_make_notice("state_cut", "the state was left out (limits.snapshotSize)");
    send_event(view, &(struct event){EVENT_CUSTOM, .text = EVENT_NOTICE_NAME, .value = notice});
    json_free(notice);
}

/* `held` is the state that the client is known to have, if any. */
static void send_state(struct view *view, const struct state *state, const cJSON *held)
{
    const cJSON *current = state->transcript.state;
    if (!current && json_is_empty(held))
        return;
    cJSON *empty = cJSON_CreateObject();
    event_write(&view->event,
                &(struct event){EVENT_STATE_SNAPSHOT, .value = current ? current : empty});
    json_free(empty);
    if ((int64_t)view->event.length <= limits.snapshot_bytes) {
        flush(view);
    } else {
        buffer_free(&view->event);
        send_state_cut(view);
    }
}

/* Sends the events of each open pause, and returns the other interrupts. */
static cJSON *send_pauses(struct view *view, const struct state *state)
{
    cJSON *interrupts = state_interrupts(state), *others = cJSON_CreateArray();
    JSON_EACH (interrupt, interrupts) {
        JSON_EACH (value, pause_values(interrupt))
            send_event(view,
                       &(struct event){EVENT_CUSTOM, .text = PAUSE_EVENT_NAME, .value = value});
        if (!pause_values(interrupt))
            json_append(others, json_copy(interrupt));
    }
    json_free(interrupts);
    return others;
}

static cJSON *make_outcome(const struct state *state, const cJSON *interrupts, bool reports)
{
    cJSON *outcome = cJSON_CreateObject();
    if (!json_is_empty(interrupts)) {
        json_set_string(outcome, "type", "interrupt");
        json_set_copy(outcome, "interrupts", interrupts);
    } else if (reports && state_turn_status(state) == TURN_CANCELLED) {
        json_set_string(outcome, "type", "cancelled");
    } else {
        json_set_string(outcome, "type", "success");
        if (state_count_calls(state, CALL_AWAITS_CLIENT))
            json_set(outcome, "pendingToolCallIds", state_pending_call_ids(state));
    }
    return outcome;
}

/* RUN_ERROR would tell it too, but an old one keeps CopilotKit from restoring the thread. */
static void send_last_turn(struct view *view, const struct outcome *outcome)
{
    char *code = memory_format("turn_%s", outcome_status_name(outcome->status));
    cJSON *notice = event_make_notice(code, outcome->message);
    json_set(notice, "lastTurn", outcome_to_json(outcome));
    send_event(view, &(struct event){EVENT_CUSTOM, .text = EVENT_NOTICE_NAME, .value = notice});
    json_free(notice);
    free(code);
}

/* `followed` says that the run saw the thread at work. `reports` says that the latest turn is this
 * run's, so that it is told of a stop or a failure. */
static void send_end(struct view *view, const struct state *state, bool followed, bool reports)
{
    enum turn_status status = state_turn_status(state);
    bool fails = reports && (status == TURN_FAILED || state->turn.set_back);
    bool completes = reports && outcome_has_answer(status);
    const cJSON *metadata = reports ? state->turn.metadata : NULL;
    const cJSON *usage = followed ? state->run_usage : NULL;
    if (status == TURN_INCOMPLETE ||
        (!reports && (status == TURN_CANCELLED || status == TURN_FAILED)))
        send_last_turn(view, state->turn.outcome);

    /* Only RUN_FINISHED makes the reference client forget the interrupts that it has answered. */
    if (!fails || view->carried_resume || state->turn.set_back) {
        cJSON *interrupts = send_pauses(view, state);
        cJSON *outcome = make_outcome(state, interrupts, reports);
        json_free(interrupts);
        begin_envelope(view, "RUN_FINISHED", state, followed);
        json_write_member(&view->event, "outcome", outcome);
        json_write_member(&view->event, "result",
                          completes && !cJSON_IsNull(state->turn.result) ? state->turn.result
                                                                         : NULL);
        json_write_member(&view->event, "usage", fails ? NULL : usage);
        json_write_member(&view->event, "metadata", fails ? NULL : metadata);
        finish(view);
        json_free(outcome);
    }
    if (fails) {
        begin(view, "RUN_ERROR");
        json_write_string_member(&view->event, "message", state->turn.outcome->message);
        json_write_string_member(&view->event, "code", state->turn.outcome->code);
        json_write_member(&view->event, "usage", usage);
        json_write_member(&view->event, "metadata", metadata);
        finish(view);
    }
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
    view->run_id = memory_copy_string(request->run_id);
    view->carried_resume = request->answers.count > 0 && request->mode != RUN_ONLY_CONNECTS;
    view->spared_activity = true; /* a request does not show what the client holds of it */
    send_start(view, state, request->parent_run_id);

    bool reconnects = verdict->kind != VERDICT_ACCEPTED;
    enum history_match match = history_match_of(&request->messages, state);
    if (reconnects || match != MATCH_EQUAL || (view->carried_resume && state->questions.count) ||
        state->transcript.openers.count)
        send_snapshot(view, state, MESSAGE_BLANKED,
                      match == MATCH_DISORDERED || family_count_relays(&state->family));
    if (reconnects || !json_equal(request->state, state->transcript.state))
        send_state(view, state, request->state);
    items_reopen(&state->transcript, send_event, view);
    JSON_EACH (notice, verdict->notices)
        send_event(view, &(struct event){EVENT_CUSTOM, .text = EVENT_NOTICE_NAME, .value = notice});
    show_members(view, state);

    if (!state->awake)
        send_end(view, state, false,
                 !verdict->notices && follows_latest_turn(state, verdict->message_id));
    return !state->awake;
}

void view_start_watch(struct view *view, const struct state *state, bool holds_messages)
{
    send_start(view, state, NULL);
    send_snapshot(view, state, MESSAGE_BLANKED,
                  holds_messages && (state->was_disordered || family_count_relays(&state->family)));
    send_state(view, state, NULL);
    items_reopen(&state->transcript, send_event, view);
    show_members(view, state);
    if (!state->awake)
        send_end(view, state, false, false);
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
        send_end(view, state, true, state->turn_was_open);
    } else if (state->update != UPDATE_NONE && state->awake) {
        send_snapshot(view, state, MESSAGE_SHOWN, state->update == UPDATE_REORDER);
    }
    return state->update == UPDATE_REST;
}

static void follow_state(struct view *view, const struct state *state, const struct event *event)
{
    snapshot_write_state(&view->event, &state->transcript, event);
    if ((int64_t)view->event.length <= limits.snapshot_bytes) {
        flush(view);
    } else {
        buffer_free(&view->event);
        send_state_cut(view);
    }
}

bool view_follow(struct view *view, const struct state *state, const struct entry *entry)
{
    /* Events that come just before the thread wakes are covered by the snapshot that follows. */
    bool shows = entry->kind == ENTRY_EVENT && state->awake;
    /* An agent's own snapshot would take the queued messages away. */
    if (shows && entry->event.type == EVENT_MESSAGES_SNAPSHOT)
        send_snapshot(view, state, MESSAGE_SHOWN, false);
    else if (shows && entry->event.type == EVENT_STATE_SNAPSHOT)
        follow_state(view, state, &entry->event);
    else if (shows)
        view->sink(view->context, entry->bytes, entry->length);
    return entry->kind == ENTRY_RECORD && view_follow_record(view, state);
}
