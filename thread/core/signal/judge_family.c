/* What the signals between a parent and its children bring. */
#include <inttypes.h>

#include "base/limits.h"
#include "base/text.h"
#include "core/signal/judge.h"

/* Returns false for a repeat, and for a refusal, which it fills in. */
static bool is_new_report(const struct family *family, const struct signal *signal,
                          struct error *refusal)
{
    if (!table_get(&family->descendants, signal->thread_id))
        return error_set(refusal, "unknown_thread", "the parent's thread is gone");
    const struct child *child = family_find_child(family, signal->thread_id);
    return child && !table_get(&child->report_ids, signal->id);
}

bool judge_is_new_internal(const struct state *state, const struct signal *signal,
                           struct error *refusal)
{
    const struct parent *parent = &state->family.parent;
    if (signal->type == SIGNAL_REPORT)
        return is_new_report(&state->family, signal, refusal);
    if (signal->type == SIGNAL_ORDER && !text_equal(parent->id, signal->thread_id))
        return error_set(refusal, "unknown_thread", "the subagent's thread is gone");
    if (signal->type == SIGNAL_ORDER)
        return !table_get(&state->history.signals, signal->id);
    /* The configuration has no deeper agents, but those of two nodes may make a cycle together. */
    return state->offset == 0 &&
           (json_get_integer(signal->parent, "depth", 0) <= limits.subagent_depth ||
            error_set(refusal, "too_many_subagents",
                      "agents may nest %" PRId64 " deep (limits.subagentDepth)",
                      limits.subagent_depth));
}

void judge_order(struct judgement *judgement, const struct state *state,
                 const struct signal *signal)
{
    enum turn_status status = state_turn_status(state);
    judgement->stops = signal->order == ORDER_STOP && state_can_stop(state);
    judgement->resumes_turn =
        signal->order == ORDER_RETRY && (status == TURN_FAILED || status == TURN_CANCELLED);
    if (signal->order == ORDER_REGENERATE && status != TURN_OPEN)
        judge_regeneration(judgement, state, signal->child_id);
}
