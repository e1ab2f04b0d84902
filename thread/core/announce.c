/* Tells a webhook of each open interrupt, one at a time. No intent is journaled, so a crash
 * before the outcome is repeats the announcement. */
#include <inttypes.h>

#include "base/memory.h"
#include "core/step.h"

static const struct retry_policy backoff = {INT32_MAX, 1000, 2, 300000, 0};

/* The first open interrupt that has not been announced, for the caller to free; or NULL. */
static cJSON *find_pending(const struct core *core)
{
    if (!core->announces || core->announced_id || !state_has_open_interrupt(core->state))
        return NULL;
    cJSON *interrupts = state_interrupts(core->state);
    cJSON *pending = NULL;
    JSON_EACH (interrupt, interrupts) {
        if (!pending && !table_get(&core->state->announced_ids, json_get_string(interrupt, "id")))
            pending = json_copy(interrupt);
    }
    json_free(interrupts);
    return pending;
}

int64_t announce_deadline_ms(const struct core *core)
{
    cJSON *pending = find_pending(core);
    int64_t deadline_ms = pending ? core->state->announcement.next_ms : CORE_NO_DEADLINE;
    json_free(pending);
    return deadline_ms;
}

void core_enable_announcements(struct core *core)
{
    core->announces = true;
}

static cJSON *describe_call(const struct state *state, const cJSON *interrupt)
{
    const struct tool_call *call =
        transcript_find_call(&state->transcript, json_get_string(interrupt, "toolCallId"));
    if (!call)
        return NULL;
    cJSON *json = cJSON_CreateObject();
    json_set_string(json, "name", call->name);
    json_set_string(json, "arguments", core_call_arguments(call));
    return json;
}

char *core_announce(struct core *core, const char *thread_id, int64_t now_ms, char **key)
{
    const struct state *state = core->state;
    bool is_due = !core->paused && state->announcement.next_ms <= now_ms;
    cJSON *interrupt = is_due ? find_pending(core) : NULL;
    if (!interrupt)
        return NULL;
    core->announced_id = memory_copy_string(json_get_string(interrupt, "id"));
    core->announced_offset = state->interrupt_offset;
    /* An upstream agent's ids may repeat, within a thread and between threads. */
    *key =
        memory_format("%s/%s/%" PRId64 "/%s", thread_id, state->listing.created_at,
                      state_has_questions(state) ? state->interrupt_offset : 0, core->announced_id);

    cJSON *body = cJSON_CreateObject();
    json_set_string(body, "type", "approval.requested");
    json_set_string(body, "threadId", thread_id);
    json_set_string(body, "agentId", state->turn.agent);
    json_set_string(body, "owner", state->owner);
    json_set(body, "toolCall", describe_call(state, interrupt));
    if (state->turn.withheld)
        json_set_string(body, "answer", buffer_string(&state->turn.withheld->text));
    json_set(body, "interrupt", interrupt);
    char *text = json_print(body);
    json_free(body);
    return text;
}

void core_announce_finished(struct core *core, const struct tool_result *result, int64_t now_ms)
{
    const struct state *state = core->state;
    core->now_ms = now_ms;
    if (core->announced_offset == state->interrupt_offset) {
        bool succeeded = result->outcome == TOOL_SUCCEEDED;
        cJSON *payload = cJSON_CreateObject();
        json_set_string(payload, "interruptId", core->announced_id);
        if (!succeeded)
            json_set_integer(
                payload, "retryAtMs",
                retry_next_ms(&backoff, state->announcement.count + 1, 0, now_ms, RETRY_NONE));
        core_record(core, succeeded ? RECORD_ANNOUNCED : RECORD_ANNOUNCEMENT_FAILED, payload);
    }
    memory_replace_string(&core->announced_id, NULL);
}
