/* Tells a webhook of each open interrupt, one at a time. No intent is journaled, so a crash
 * before the outcome is repeats the announcement. */
#include <inttypes.h>

#include "base/memory.h"
#include "core/step.h"

static const struct retry_policy backoff = {INT32_MAX, 1000, 2, 300000, 0};

static const char *id_of(const cJSON *ask)
{
    return json_get_string(json_get(ask, "interrupt"), "id");
}

/* The first ask that has not been announced, for the caller to free; or NULL. A child's are its
 * root's to announce. */
static cJSON *find_pending(const struct core *core)
{
    const struct state *state = core->state;
    if (!core->announces || core->announced_id || state->family.parent.id ||
        !state_has_open_interrupt(state))
        return NULL;
    cJSON *asks = family_list_asks(state);
    cJSON *pending = NULL;
    JSON_EACH (ask, asks) {
        if (!pending && !table_get(&state->announced_ids, id_of(ask)))
            pending = json_copy(ask);
    }
    json_free(asks);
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

char *core_announce(struct core *core, const char *thread_id, int64_t now_ms, char **key)
{
    const struct state *state = core->state;
    bool is_due = !core->paused && state->announcement.next_ms <= now_ms;
    cJSON *ask = is_due ? find_pending(core) : NULL;
    if (!ask)
        return NULL;
    core->announced_id = memory_copy_string(id_of(ask));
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
    json_set_copy(body, "toolCall", json_get(ask, "toolCall"));
    json_set_copy(body, "answer", json_get(ask, "answer"));
    json_set_copy(body, "interrupt", json_get(ask, "interrupt"));
    json_free(ask);
    char *text = json_print(body);
    json_free(body);
    return text;
}

void core_announce_finished(struct core *core, const struct tool_result *result, int64_t now_ms)
{
    const struct state *state = core->state;
    core->now_ms = now_ms;
    /* An upstream agent may have used the id again meanwhile. */
    if (core->announced_offset == state->interrupt_offset || !state_has_questions(state)) {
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
