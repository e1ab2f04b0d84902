/* What users think of a thread's answers. */
#include "base/json/json_build.h"
#include "gateway/routes/handlers.h"

static void on_judged(struct request *request, const struct thread_reading *reading,
                      const struct signal *signal, const struct verdict *verdict)
{
    (void)verdict;
    const char *message_id = signal->feedback.message_id;
    const cJSON *entry = json_get(reading->state->listing.ratings, message_id);
    if (entry)
        request_respond(request, 200, json_copy(entry));
    else
        request_respond(request, 200, json_build("{messageId: %s, rating: none}", message_id));
}

void handle_rating(struct request *request)
{
    static const struct request_steps steps = {.judged = on_judged};
    struct error error;
    cJSON *body = input_parse_options(request, "messageId, rating, comment", &error);
    struct signal *signal = body ? signal_parse_feedback(body, &error) : NULL;
    if (signal)
        request_open_thread(request, signal, NULL, &steps);
    else
        request_fail(request, &error);
}

static void send_ratings(struct request *request, const struct thread_reading *reading)
{
    cJSON *entries = cJSON_CreateArray();
    JSON_EACH (entry, reading->state->listing.ratings)
        json_append(entries, json_copy(entry));
    request_respond(request, 200, json_build("{feedback: %p}", entries));
}

void handle_ratings(struct request *request)
{
    static const struct request_steps steps = {.seen = send_ratings};
    request_open_thread(request, NULL, NULL, &steps);
}
