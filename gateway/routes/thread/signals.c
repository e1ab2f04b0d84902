/* One signal in, and the core's verdict out. */
#include "agui/fields.h"
#include "base/text.h"
#include "gateway/routes/handlers.h"

/* A verdict is stored together with its first consequences, so a stopped turn has ended by now. */
static void on_judged(struct request *request, const struct thread_reading *reading,
                      const struct signal *signal, const struct verdict *verdict)
{
    (void)reading;
    (void)signal;
    if (text_equal(verdict->refusal.code, "queue_full")) {
        request_fail(request, &verdict->refusal);
        return;
    }
    cJSON *body = cJSON_CreateObject();
    json_set_string(body, "verdict", verdict_name(verdict->kind));
    if (verdict->kind == VERDICT_REFUSED) {
        cJSON *error = cJSON_CreateObject();
        json_set_string(error, "code", verdict->refusal.code);
        json_set_string(error, "message", verdict->refusal.message);
        json_set(body, "error", error);
    }
    request_respond(request, verdict->kind == VERDICT_REFUSED ? 409 : 200, body);
}

static const char *members_of(enum signal_type type)
{
    switch (type) {
    case SIGNAL_RESUME:
        return "type, id, interruptId, status, payload, metadata";
    case SIGNAL_STOP:
        return "type, id, runId, summary";
    case SIGNAL_CHECKOUT:
        return "type, id, messageId";
    default:
        return "type, id, content, agent";
    }
}

static struct signal *parse_signal(cJSON *body, struct error *error)
{
    struct signal *signal = signal_parse(body, error);
    if (!signal || input_check_members(signal->json, members_of(signal->type), error))
        return signal;
    signal_free(signal);
    return NULL;
}

void handle_signal(struct request *request)
{
    static const struct request_steps steps = {.judged = on_judged, .takes_refusal = true};
    struct error error;
    /* Of the routes with a thread in their path, only this one can create it. */
    bool fits = fields_check_id_length(request->thread_id, &error) ||
                error_prefix(&error, "the thread's id in the path");
    cJSON *body = fits ? input_parse_body(request, &error) : NULL;
    struct signal *signal = body ? parse_signal(body, &error) : NULL;
    if (signal)
        request_open_thread(request, signal, NULL, &steps);
    else
        request_fail(request, &error);
}
