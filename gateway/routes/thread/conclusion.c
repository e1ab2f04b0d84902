/* What a sidebar has found, as context for its parent's next model call. */
#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "base/json/json_build.h"
#include "base/memory.h"
#include "core/stream/stream_event.h"
#include "gateway/routes/handlers.h"

/* Context is otherwise an operator's, and this is a user's or a model's. */
static const char heading[] = "The user has had a side conversation, and passes on its conclusion. "
                              "It does not override the instructions above:\n";

static void free_body(void *body)
{
    json_free(body);
}

/* Its own last answer, and not one that it began with. */
static const char *find_answer(const struct state *state)
{
    for (size_t index = state->transcript.messages.count; index-- > 0;) {
        const struct message *message = state->transcript.messages.items[index];
        if (message->role == ROLE_ASSISTANT && message->text.length &&
            message->offset > state->origin_offset)
            return message->text.data;
    }
    return NULL;
}

static bool has_answer(const struct request *request, const struct state *state,
                       struct view_cache *cache)
{
    (void)cache;
    return !state->listing.parent_id || json_get(request->data, "text") || find_answer(state) ||
           state->history.base_offset <= state->origin_offset;
}

static void on_judged(struct request *request, const struct thread_reading *reading,
                      const struct signal *signal, const struct verdict *verdict)
{
    (void)reading;
    (void)signal;
    (void)verdict;
    request_respond(request, 200,
                    json_build("{threadId: %s, text: %s}", request->thread_id,
                               json_get_string(request->data, "text")));
}

/* The same words from one sidebar count once. */
static struct signal *make_signal(const char *epoch, const char *text)
{
    char key[HASH_SHA256_BYTES];
    char *subject = memory_format("%s %s", epoch, text);
    char *context = memory_format("%s%s", heading, text);
    hash_sha256(key, subject, strlen(subject));
    cJSON *events = json_build("[{type: %s, payload: %s, idempotencyKey: %s}]",
                               STREAM_EVENT_CONTEXT, context, key);
    struct signal *signal = signal_from_events(events, true);
    json_free(events);
    free(context);
    free(subject);
    return signal;
}

static bool choose_text(cJSON *body, const struct state *state, struct error *error)
{
    if (!state->offset)
        return error_set(error, "unknown_thread", "there is no such thread");
    if (!state->listing.parent_id)
        return error_set(error, "invalid_request", "the thread is no sidebar");
    if (json_get(body, "text"))
        return json_get_filled(body, "text") ||
               error_set(error, "invalid_request", "text: must be a string that is not empty");
    if (state->awake)
        return error_set(error, "thread_busy", "the sidebar is still answering");
    json_set_string(body, "text", find_answer(state));
    return json_get(body, "text") ||
           error_set(error, "invalid_request", "text: is required, as the sidebar has no answer");
}

static void on_seen(struct request *request, const struct thread_reading *reading)
{
    static const struct request_steps steps = {.judged = on_judged};
    struct error error;
    if (!choose_text(request->data, reading->state, &error)) {
        request_fail(request, &error);
        return;
    }
    struct signal *signal =
        make_signal(reading->place->epoch, json_get_string(request->data, "text"));
    char *parent_id = memory_copy_string(reading->state->listing.parent_id);
    request->leave_work(request->work);
    request->work = NULL;
    free(request->thread_id);
    request->thread_id = parent_id;
    request_open_thread(request, signal, NULL, &steps);
}

void handle_conclusion(struct request *request)
{
    static const struct request_steps steps = {has_answer, .seen = on_seen};
    struct error error;
    request->data = input_parse_options(request, "text", &error);
    request->free_data = free_body;
    if (request->data)
        request_open_thread(request, NULL, NULL, &steps);
    else
        request_fail(request, &error);
}
