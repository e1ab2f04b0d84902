/* The shared state has writers that send all of it, each from what it last saw: clients, members
 * and upstream agents. What one of them has changed is merged into what the thread has now. */
#include "agui/json_patch.h"
#include "base/json_merge.h"
#include "core/step.h"

/* `origin` is a flag for the record, or NULL. */
static void replace(struct core *core, const cJSON *value, const char *origin)
{
    const struct state *state = core->state;
    const cJSON *current = state->transcript.state;
    if (json_is_empty(value) || json_equal(value, current))
        return;
    if (state->turn.model.running_offset && state->turn.upstream_run_id && !core->upstream_state)
        core->upstream_state = current ? json_copy(current) : cJSON_CreateObject();
    cJSON *payload = cJSON_CreateObject();
    json_set_copy(payload, "state", value);
    if (origin)
        json_set_boolean(payload, origin, true);
    core_record(core, RECORD_STATE_REPLACED, payload);
    core_event(core, &(struct event){EVENT_STATE_SNAPSHOT, .value = value});
}

void shared_state_from_run(struct core *core, const struct signal *signal,
                           struct judgement *judgement)
{
    const cJSON *posted = signal->state;
    if (json_is_empty(posted) || json_equal(posted, core->state->transcript.state))
        return;
    /* An edit or a regeneration discards later work on purpose. */
    cJSON *merged = judgement->rewind_id ? json_copy(posted)
                                         : versions_merge(core->state, &signal->messages, posted);
    replace(core, merged, "fromClient");
    if (!json_equal(merged, posted)) {
        struct error error;
        error_set(&error, "stale_state",
                  "the thread's state has moved on since this client saw it, %s",
                  merged ? "so only the client's own changes were taken"
                         : "too far to tell what the client has changed, so it stays as it is");
        verdict_add_notice(&judgement->verdict, &error, NULL);
    }
    json_free(merged);
}

void shared_state_from_parent(struct core *core, const cJSON *value)
{
    if (!family_has_own_state(core->state))
        replace(core, value, "fromParent");
}

void shared_state_from_member(struct core *core, const cJSON *given, const cJSON *value)
{
    cJSON *merged = json_merge(given, core->state->transcript.state, value);
    replace(core, merged, NULL);
    json_free(merged);
}

bool shared_state_from_upstream(struct core *core, const struct event *event)
{
    bool is_patch = event->type == EVENT_STATE_DELTA;
    if (!core->upstream_state || (!is_patch && event->type != EVENT_STATE_SNAPSHOT))
        return false;
    struct error error;
    cJSON *value = is_patch ? json_patch_apply(core->upstream_state, event->value, &error)
                            : json_copy(event->value);
    if (!value) {
        core_notice(core, error.code, error.message);
        return true;
    }
    cJSON *merged = json_merge(core->upstream_state, core->state->transcript.state, value);
    core_event(core, &(struct event){EVENT_STATE_SNAPSHOT, .value = merged});
    json_free(merged);
    json_free(core->upstream_state);
    core->upstream_state = value;
    return true;
}
