/* What appended events bring to a thread. */
#include <assert.h>

#include "base/text.h"
#include "core/agent/overrides.h"
#include "core/signal/judge.h"
#include "core/stream/stream_event.h"

enum {
    CONTEXTS_MAX = 100 /* that wait for a model call */
};

void judge_list_offsets(struct judgement *judgement, const struct state *state,
                        const struct signal *signal, const int64_t *offsets)
{
    judgement->verdict.offsets = cJSON_CreateArray();
    JSON_EACH (event, signal->events) {
        const char *key = json_get_string(event, "idempotencyKey");
        const int64_t *offset = key ? table_get(&state->history.event_offsets, key)
                                    : &offsets[list_index(&judgement->events, event)];
        assert(offset);
        json_append(judgement->verdict.offsets, cJSON_CreateNumber((double)*offset));
    }
}

void judge_events(struct judgement *judgement, const struct state *state, const struct list *agents,
                  const struct signal *signal)
{
    struct error *refusal = &judgement->verdict.refusal;
    struct table keys = {0};
    size_t context_count = state->contexts.count;
    if (signal->needs_thread && state->offset == 0)
        error_set(refusal, "invalid_request", "the thread has been deleted");
    JSON_EACH (event, signal->events) {
        const char *type = json_get_string(event, "type");
        const char *key = json_get_string(event, "idempotencyKey");
        const cJSON *payload = json_get(event, "payload");
        if (key && (table_get(&state->history.event_offsets, key) || !table_add(&keys, key)))
            continue;
        list_append(&judgement->events, (void *)event);
        if (text_equal(type, STREAM_EVENT_CONFIGURE))
            overrides_check(payload, agents, refusal);
        if (text_equal(type, STREAM_EVENT_CONTEXT) && ++context_count > CONTEXTS_MAX)
            error_set(refusal, "queue_full", "a turn may have %d context events", CONTEXTS_MAX);
        if (!text_equal(type, STREAM_EVENT_MESSAGE))
            continue;
        judgement->content_count++;
        if (json_get(payload, "agent") &&
            !text_equal(json_get_string(payload, "agent"), signal->agent))
            error_set(refusal, "invalid_request", "payload.agent: must be the same in one append");
    }
    table_free(&keys);
    if (signal->events && judgement->events.count == 0)
        judge_list_offsets(judgement, state, signal, NULL);
}
