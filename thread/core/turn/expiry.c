/* Approvals that run out of time. An answer counts if it was received before the deadline, however
 * late it is judged, so nothing expires while an earlier signal may still wait. Answers come to the
 * client's thread, which therefore keeps the time for its members too, and orders them to expire.
 */
#include "core/internal.h"

static void expire_through(struct core *core, int64_t heard_ms)
{
    struct wait wait;
    bool has_expired = false;
    while (wait_find_earliest(core->state, &wait) && wait.deadline_ms <= heard_ms) {
        has_expired = true;
        if (wait.child)
            children_expire(core, &wait);
        else
            core_record(core,
                        &(struct record){RECORD_CALL_ANSWERED,
                                         .call_answered = {wait.call->id, .status = "expired"}});
    }
    if (!has_expired)
        return;
    core_record(core, &(struct record){RECORD_SIGNAL_ACCEPTED, .signal_accepted.type = "timeout"});
    turn_advance(core);
}

void expiry_after_silence(struct core *core, int64_t heard_ms)
{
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
