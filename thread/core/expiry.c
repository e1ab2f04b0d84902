/* Approvals that run out of time. An answer counts if it was received before the deadline, however
 * late it is judged, so nothing expires while an earlier signal may still wait. Answers come to the
 * client's thread, which therefore keeps the time for its members too, and orders them to expire.
 */
#include "core/agent/plan/compose.h"

static int64_t deadline_of(const struct relay *relay)
{
    return json_get_integer(relay->ask, "deadlineMs", 0);
}

int64_t expiry_earliest_ms(const struct state *state)
{
    int64_t earliest_ms = CORE_NO_DEADLINE;
    LIST_EACH (const struct call, call, &state->turn.calls)
        core_consider_deadline(&earliest_ms,
                               call->status == CALL_AWAITS_APPROVAL && call->deadline_ms,
                               call->deadline_ms);
    LIST_EACH (const struct child, child, &state->family.children) {
        LIST_EACH (const struct relay, relay, &child->relays) {
            int64_t deadline_ms = deadline_of(relay);
            core_consider_deadline(&earliest_ms, deadline_ms != 0, deadline_ms);
        }
    }
    return earliest_ms;
}

int64_t core_expiry_ms(const struct core *core)
{
    return core->paused || core->state->family.parent.id ? CORE_NO_DEADLINE
                                                         : expiry_earliest_ms(core->state);
}

static bool has_passed(int64_t deadline_ms, int64_t heard_ms)
{
    return deadline_ms > 0 && deadline_ms <= heard_ms;
}

static void expire_call(struct core *core, const struct call *call)
{
    cJSON *answer = cJSON_CreateObject();
    json_set_string(answer, "toolCallId", call->id);
    json_set_string(answer, "status", "expired");
    json_set_boolean(answer, "approved", false);
    core_record(core, RECORD_CALL_ANSWERED, answer);
}

static void expire_through(struct core *core, int64_t heard_ms)
{
    const struct state *state = core->state;
    if (!has_passed(expiry_earliest_ms(state), heard_ms))
        return;
    LIST_EACH (const struct call, call, &state->turn.calls) {
        if (call->status == CALL_AWAITS_APPROVAL && has_passed(call->deadline_ms, heard_ms))
            expire_call(core, call);
    }
    LIST_EACH (const struct child, child, &state->family.children) {
        for (size_t index = child->relays.count; index-- > 0;) {
            if (has_passed(deadline_of(child->relays.items[index]), heard_ms))
                children_expire(core, child, child->relays.items[index]);
        }
    }
    cJSON *signal = cJSON_CreateObject();
    json_set_string(signal, "type", "timeout");
    core_record(core, RECORD_SIGNAL_ACCEPTED, signal);
    turn_advance(core);
}

void core_expire(struct core *core, int64_t heard_ms, int64_t now_ms)
{
    core_tick(core, now_ms);
    if (!core->state->family.parent.id)
        expire_through(core, heard_ms);
}

void expiry_before_signal(struct core *core, const struct signal *signal)
{
    bool is_roots_time = signal->type == SIGNAL_ORDER &&
                         (signal->order == ORDER_ANSWER || signal->order == ORDER_EXPIRE);
    if (is_roots_time || !core->state->family.parent.id)
        expire_through(core, signal->received_ms ? signal->received_ms : core->now_ms);
}
