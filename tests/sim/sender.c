#include "sender.h"

#include <string.h>

#include "follower.h"
#include "sim.h"

struct sending {
    struct ledger *recipient;
    struct request *request;
    tool_finished *finished;
    void *context;
};

static struct list sent;

void *sender_start(const struct tool_request *request, tool_finished *finished, void *context)
{
    struct error error;
    cJSON *json = json_parse_stored(request->arguments, strlen(request->arguments), &error);
    struct signal *signal = json ? signal_parse_stored(json, &error) : NULL;
    SIM_CHECK("what a thread sends is a valid signal", signal, "%s: %s", request->arguments,
              error.message);
    struct sending *sending = sim_allocate(sizeof *sending);
    *sending = (struct sending){ledger_open(request->thread_id),
                                requests_add_internal(request->thread_id, signal), finished,
                                .context = context};
    list_append(&sent, sending);
    return sending;
}

void sender_finished(void *context, const struct tool_result *result)
{
    static const struct tool_result silence = {TOOL_FAILED, "the thread did not answer",
                                               RETRY_NONE};
    const struct sending *sending = context;
    if (sim_trouble(10))
        result = &silence;
    if (result->outcome == TOOL_FAILED)
        sim_count(sending->request->was_accepted ? "signal's verdict lost" : "signal given up");
    sending->finished(sending->context, result);
}

bool sender_repeat(void)
{
    const struct sending *sending = sim_pick(&sent);
    if (sending)
        follower_start((struct follower_order){sending->recipient, .request = sending->request},
                       (struct follower_listener){0});
    return sending != NULL;
}

void sender_end(void)
{
    list_free(&sent);
}
