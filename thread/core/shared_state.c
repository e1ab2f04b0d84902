/* The shared state has writers that send all of it, each from what it last saw: clients, members
 * and upstream agents. What one of them has changed is merged into what the thread has now. */
#include "agui/json_diff.h"
#include "agui/json_patch.h"
#include "base/json_merge.h"
#include "core/step.h"

enum {
    WHOLE_BYTES_MAX = 4096 /* a state that small is journaled as it is, which is easier to read */
};

/* Adds `value` whole, or as a patch of `base` if that is much smaller, or not at all if it is that.
 */
static void add_against(cJSON *object, const char *key, const char *patch_key, const cJSON *base,
                        const cJSON *value)
{
    cJSON *patch = json_diff(base, value);
    size_t bytes = patch->child ? json_size(value) : 0;
    if (bytes > WHOLE_BYTES_MAX && json_size(patch) <= bytes / 2) {
        json_set(object, patch_key, patch);
        return;
    }
    if (patch->child)
        json_set_copy(object, key, value);
    json_free(patch);
}

void shared_state_add_change(cJSON *payload, const struct state *state, const cJSON *value)
{
    add_against(payload, "state", "statePatch", transcript_settled_state(&state->transcript),
                value);
}

/* The journal has both states already, so for large ones the fold adds them to the signal. */
void shared_state_add_to_report(cJSON *report, const struct state *state)
{
    const cJSON *own = state->transcript.state, *given = state->family.parent.given_state;
    if (json_size(own) + json_size(given) > WHOLE_BYTES_MAX) {
        json_set_boolean(report, "bringsState", true);
    } else {
        json_set_copy(report, "state", own);
        json_set_copy(report, "givenState", given);
    }
}

static bool is_change(const struct core *core, const cJSON *value)
{
    return !json_is_empty(value) && !json_equal(value, core->state->transcript.state);
}

/* Takes over the record's `payload`. */
static void replace(struct core *core, const cJSON *value, cJSON *payload)
{
    const struct state *state = core->state;
    const cJSON *current = state->transcript.state;
    if (state->turn.model.running_offset && state->turn.upstream_run_id && !core->upstream_base) {
        core->upstream_base = current ? json_copy(current) : cJSON_CreateObject();
        core->upstream_state = json_copy(core->upstream_base);
    }
    shared_state_add_change(payload, state, value);
    core_record(core, RECORD_STATE_REPLACED, payload);
    core_event(core, &(struct event){EVENT_STATE_SNAPSHOT, .value = value});
}

static void report_stale(struct verdict *verdict, bool is_merged)
{
    struct error error;
    error_set(&error, "stale_state", "the thread's state has moved on since this client saw it, %s",
              is_merged ? "so only the client's own changes were taken"
                        : "too far to tell what the client has changed, so it stays as it is");
    verdict_add_notice(verdict, &error, NULL);
}

void shared_state_from_run(struct core *core, const struct signal *signal,
                           struct judgement *judgement)
{
    const cJSON *posted = signal->state;
    if (!is_change(core, posted))
        return;
    /* An edit discards later work on purpose. */
    bool is_edit = judgement->rewind_id && !judgement->regenerates;
    cJSON *merged =
        is_edit ? json_copy(posted) : versions_merge(core->state, &signal->messages, posted);
    cJSON *payload = cJSON_CreateObject(), *client = cJSON_AddObjectToObject(payload, "fromClient");
    json_set_boolean(client, "hasHistory", versions_has_history(core->state, &signal->messages));
    bool changes = is_change(core, merged);
    if (!json_equal(merged, posted)) {
        add_against(client, "posted", "postedPatch",
                    changes ? merged : transcript_settled_state(&core->state->transcript), posted);
        report_stale(&judgement->verdict, merged != NULL);
    }
    if (changes)
        replace(core, merged, payload);
    else
        core_record(core, RECORD_STATE_REPLACED, payload);
    json_free(merged);
}

void shared_state_from_parent(struct core *core, const cJSON *value)
{
    if (family_has_own_state(core->state) || !is_change(core, value))
        return;
    cJSON *payload = cJSON_CreateObject();
    json_set_boolean(payload, "fromParent", true);
    replace(core, value, payload);
}

void shared_state_from_member(struct core *core, const cJSON *given, const cJSON *value)
{
    cJSON *merged = json_merge(given, core->state->transcript.state, value);
    if (is_change(core, merged))
        replace(core, merged, cJSON_CreateObject());
    json_free(merged);
}

/* Its patches no longer fit the thread's state, and a snapshot for each would be far too much. */
bool shared_state_hold_event(struct core *core, const struct event *event)
{
    bool is_patch = event->type == EVENT_STATE_DELTA;
    if (!core->upstream_base || (!is_patch && event->type != EVENT_STATE_SNAPSHOT))
        return false;
    struct error error;
    if (!is_patch)
        json_replace(&core->upstream_state, event->value);
    else if (!json_patch_apply(&core->upstream_state, event->value, NULL, &error))
        core_notice(core, error.code, error.message);
    return true;
}

void shared_state_from_upstream(struct core *core)
{
    if (json_equal(core->upstream_base, core->upstream_state))
        return;
    cJSON *merged =
        json_merge(core->upstream_base, core->state->transcript.state, core->upstream_state);
    core_event(core, &(struct event){EVENT_STATE_SNAPSHOT, .value = merged});
    json_free(merged);
}
