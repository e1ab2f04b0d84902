#include "view/chat/chat_view.h"

#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "base/json/json_build.h"
#include "base/limits.h"
#include "base/memory.h"
#include "base/text.h"
#include "view/chat/chat_reply.h"
#include "view/chat/chat_value.h"

/* The SDK has no patches, so a value is sent whole when it changes. A large one waits until its
 * patches have come to a share of its size, or until something else happens. */
enum {
    SMALL_VALUE_BYTES_MAX = 4096,
    SENT_BYTES_PER_PATCH_BYTE_MAX = 16,
};

struct chat_view {
    struct chat_reply_settings settings;
    struct chat_reply *reply; /* NULL until the question is in the conversation */
    cJSON *held;              /* until then, what the client has of its answer; or NULL */
    char *question_id;        /* NULL for what comes before any */
    bool is_replay;
    bool has_later_question; /* at the client, which will wait for its answer too */
    bool has_shown;          /* any of this answer */
    bool doubts_attempt;     /* it has not yet seen the attempt in progress move */
    uint64_t state_hash;     /* of the shared state that it last sent, or 0 */
    size_t patch_bytes;      /* that have come since a value was last sent */
    bool owes_state;
};

/* For `onData`, and no part of the message. Takes `data` over. */
static void send_data(struct chat_view *view, const char *type, cJSON *data)
{
    chat_send(&view->settings,
              json_build("{type: %s, transient: true, data: %p}", type, chat_value_clean(data)));
}

static void send_notice(struct chat_view *view, const char *code, const char *message)
{
    send_data(view, "data-notice", event_make_notice(code, message ? message : ""));
}

struct chat_view *chat_view_create(const struct chat_input *input, bool is_version_7,
                                   view_sink *sink, void *context)
{
    struct chat_view *view = memory_allocate(sizeof *view);
    *view = (struct chat_view){{sink, context, is_version_7}, .is_replay = !input};
    if (input) {
        view->held = json_copy(input->held);
        view->question_id = memory_copy_string(input->question_id);
        view->has_later_question = input->has_later_question;
        view->has_shown = input->held != NULL;
    }
    return view;
}

void chat_view_free(struct chat_view *view)
{
    chat_reply_free(view->reply);
    json_free(view->held);
    free(view->question_id);
    free(view);
}

static const struct message *find_last_question(const struct state *state)
{
    for (size_t index = state->transcript.messages.count; index-- > 0;) {
        const struct message *message = state->transcript.messages.items[index];
        if (message->role == ROLE_USER)
            return message;
    }
    return NULL;
}

bool chat_view_has_enough(const struct state *state)
{
    return state->transcript.unloaded_count == 0 || find_last_question(state);
}

bool chat_view_has_answer(const struct state *state)
{
    return state->awake || state_turn_status(state) != TURN_NONE;
}

static void show_state(struct chat_view *view, const struct state *state)
{
    const cJSON *shared = state->transcript.state;
    view->owes_state = false;
    uint64_t hash = shared ? json_hash(HASH_START, shared) : 0;
    if (hash == view->state_hash)
        return;
    view->state_hash = hash;
    if ((int64_t)json_estimate_bytes(shared) > limits.snapshot_bytes)
        send_notice(view, "state_cut", "the state was left out (limits.snapshotSize)");
    else
        send_data(view, "data-state", shared ? json_copy(shared) : cJSON_CreateObject());
}

static enum chat_progress finish(struct chat_view *view, const char *reason)
{
    static const char done[] = "[DONE]";
    if (reason)
        chat_send(&view->settings, json_build("{type: finish, finishReason: %s}", reason));
    view->settings.sink(view->settings.context, done, strlen(done));
    return CHAT_ENDED;
}

static enum chat_progress ask_to_resume(struct chat_view *view, const char *cause)
{
    send_notice(view, "resume_needed", cause);
    return CHAT_NEEDS_RESUME;
}

static enum chat_progress conclude(struct chat_view *view, const struct chat_answer *answer,
                                   const struct state *state)
{
    const struct outcome *outcome = answer->outcome;
    enum turn_status status = outcome ? outcome->status : TURN_COMPLETED;
    bool fails = status == TURN_FAILED || (answer->is_open && state->turn.set_back);
    if (outcome && (fails || status == TURN_CANCELLED || status == TURN_INCOMPLETE))
        send_notice(view, outcome->code ? outcome->code : "cancelled", outcome->message);
    if (outcome && fails) {
        chat_send(&view->settings,
                  json_build("{type: error, errorText: %s}",
                             outcome->message ? outcome->message : "The turn failed."));
        return finish(view, NULL);
    }
    return finish(view, answer->is_open             ? "tool-calls"
                        : status == TURN_INCOMPLETE ? "length"
                        : status == TURN_CANCELLED  ? "other"
                                                    : "stop");
}

/* A replay may go on into another message, and a reply to a request only before it has begun. */
static void turn_to(struct chat_view *view, const struct message *question)
{
    memory_replace_string(&view->question_id, question->id);
    chat_reply_free(view->reply);
    view->reply = NULL;
    view->has_shown = false;
}

static void create_reply(struct chat_view *view, const struct state *state, struct chat_span span)
{
    struct chat_forks forks = {0};
    chat_forks_add_left(&forks, state);
    char *id = chat_forks_name(&forks, span);
    view->reply = chat_reply_create(view->settings, view->held, id);
    json_replace(&view->held, NULL);
    free(id);
    chat_forks_free(&forks);
}

/* Sets `*next` instead of ending if the answer is over and the response goes on with another. */
static enum chat_progress show_answer(struct chat_view *view, const struct state *state,
                                      const struct chat_answer *answer, bool rechecks,
                                      const struct message **next)
{
    const struct message *following = *next;
    *next = NULL;
    if (following && !view->has_shown && !answer->parts.count &&
        table_get(&state->history.outcome_of_message, following->id) == answer->outcome) {
        *next = following;
        return CHAT_GOES_ON;
    }
    if (view->is_replay && state->awake && !following)
        chat_reply_begin(view->reply, answer);
    view->has_shown |= view->is_replay || answer->parts.count;
    if (!chat_reply_show(view->reply, answer, state, rechecks))
        return ask_to_resume(view, "a part of the answer was taken back");
    if (state->awake && !following)
        return CHAT_GOES_ON;

    chat_reply_end(view->reply, answer);
    if (following && view->has_later_question)
        return ask_to_resume(view, "the next answer has begun");
    if (!following || !view->is_replay)
        return conclude(view, answer, state);
    *next = following;
    return CHAT_GOES_ON;
}

static enum chat_progress show_absence(struct chat_view *view, const struct state *state)
{
    bool is_queued = state_find_queued(state, view->question_id) != NULL;
    if (is_queued && state->awake)
        return CHAT_GOES_ON;
    if (is_queued)
        send_notice(view, "queued", "the message is stored, and waits for its turn");
    else
        send_notice(view, "branch_left", "the message is no longer in the conversation");
    if (is_queued || !view->held)
        return finish(view, "other");
    /* After anything but an error, the SDK would send its answer again, and again. */
    chat_send(&view->settings, json_build("{type: error, errorText: %s}",
                                          "The conversation went on in another branch."));
    return finish(view, NULL);
}

static enum chat_progress show(struct chat_view *view, const struct state *state, bool rechecks)
{
    const struct list *messages = &state->transcript.messages;
    for (;;) {
        const struct message *question = transcript_find(&state->transcript, view->question_id);
        if (view->question_id && !question)
            return show_absence(view, state);
        struct chat_span span =
            chat_span_at(state, question ? list_index(messages, question) + 1 : 0);
        if (!view->reply)
            create_reply(view, state, span);
        struct chat_answer answer;
        chat_answer_open(&answer, state, span);
        const struct message *next = list_at(messages, span.end);
        enum chat_progress progress = show_answer(view, state, &answer, rechecks, &next);
        chat_answer_close(&answer);
        if (!next)
            return progress;
        turn_to(view, next);
    }
}

static bool can_be_retracted(const struct draft *draft)
{
    return draft->open && draft->changes_messages;
}

enum chat_progress chat_view_start(struct chat_view *view, const struct state *state,
                                   const struct verdict *verdict)
{
    const struct message *question = find_last_question(state);
    if (!view->question_id && question)
        view->question_id = memory_copy_string(question->id);
    JSON_EACH (notice, verdict ? verdict->notices : NULL)
        send_data(view, "data-notice", json_copy(notice));
    show_state(view, state);

    /* A client often comes back because the attempt's node has died, and must not be given what is
     * about to be retracted. */
    view->doubts_attempt =
        can_be_retracted(&state->transcript.draft) && !view->settings.is_version_7;
    return view->doubts_attempt ? CHAT_GOES_ON : show(view, state, true);
}

/* A node that takes a thread over ends what is open before it retracts it. */
static bool proves_attempt(const struct event *event)
{
    return event_is_delta(event) || event->type == EVENT_TOOL_CALL_RESULT ||
           event->type == EVENT_STEP_STARTED || event->type == EVENT_ACTIVITY_SNAPSHOT ||
           event->type == EVENT_ACTIVITY_DELTA;
}

static bool is_due(struct chat_view *view, const cJSON *value, size_t patch_bytes)
{
    size_t bytes = json_estimate_bytes(value);
    view->patch_bytes += patch_bytes;
    if (bytes > SMALL_VALUE_BYTES_MAX && bytes > view->patch_bytes * SENT_BYTES_PER_PATCH_BYTE_MAX)
        return false;
    view->patch_bytes = 0;
    return true;
}

bool chat_view_can_continue(const struct chat_view *view, const struct event *delta)
{
    return view->reply && chat_reply_can_continue(view->reply, delta);
}

void chat_view_continue(struct chat_view *view, const char *text, size_t length)
{
    chat_reply_continue(view->reply, text, length);
}

/* Returns true if the event has nothing more to it. */
static bool pass_on(struct chat_view *view, const struct state *state, const struct entry *entry)
{
    const struct event *event = &entry->event;
    switch (event->type) {
    case EVENT_CUSTOM:
        if (text_equal(event->text, EVENT_NOTICE_NAME) && event->value)
            send_data(view, "data-notice", json_copy(event->value));
        else
            send_data(view, "data-custom",
                      json_build("{name: %s, value: %p}", event->text, json_copy(event->value)));
        return true;
    case EVENT_STATE_SNAPSHOT:
    case EVENT_STATE_DELTA:
        view->owes_state = true;
        if (is_due(view, state->transcript.state, entry->length))
            show_state(view, state);
        return true;
    case EVENT_ACTIVITY_DELTA: {
        const struct message *activity = transcript_find(&state->transcript, event->id);
        return activity && !is_due(view, activity->parts, entry->length);
    }
    case EVENT_RAW:
    case EVENT_STEP_FINISHED:
        return true;
    default:
        if (!event_is_delta(event) || !chat_view_can_continue(view, event))
            return false;
        chat_view_continue(view, event->text, strlen(event->text));
        return true;
    }
}

enum chat_progress chat_view_follow(struct chat_view *view, const struct state *state,
                                    const struct entry *entry)
{
    const struct event *event = entry->kind == ENTRY_EVENT ? &entry->event : NULL;
    if (event ? pass_on(view, state, entry) : entry->kind != ENTRY_RECORD)
        return CHAT_GOES_ON;
    view->doubts_attempt &=
        can_be_retracted(&state->transcript.draft) && !(event && proves_attempt(event));
    if (view->doubts_attempt)
        return CHAT_GOES_ON;
    bool rechecks =
        event ? event->type == EVENT_TOOL_CALL_RESULT || event->type == EVENT_MESSAGES_SNAPSHOT
              : state->update != UPDATE_NONE;
    if (view->owes_state || (!event && rechecks))
        show_state(view, state);
    return show(view, state, rechecks);
}
