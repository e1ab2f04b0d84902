/* A conversation that has grown too long gets a summary of its older turns, for the model alone. */
#include <stdlib.h>
#include <string.h>

#include "core/agent/model/prompt_size.h"
#include "core/internal.h"
#include "core/state/unsummarised.h"

/* The conversation since the last summary, in the part to summarise and the part to keep. */
struct split {
    const struct message *last; /* of the first part, or NULL if that is empty */
    size_t bytes;
    size_t kept_bytes;
};

static size_t size_in_prompt(const struct message *message)
{
    return prompt_is_inner_call(message->tool_call_id) ? 0 : prompt_size_of_message(message);
}

/* The cut is before a question, so it parts no call from its result. After an overflow, earlier
 * turns are kept only while they leave half of the conversation to be summarised. */
static struct split choose_split(const struct core *core, bool has_overflowed)
{
    const struct state *state = core->state;
    struct list messages = {0};
    unsummarised_list(state, &messages);
    int kept_turns = core->agent->compaction.kept_turns;
    int turns_left = kept_turns ? kept_turns : AGENT_KEPT_TURNS_DEFAULT;
    size_t turn_index = unsummarised_index(state, &messages, state->turn.first_position);
    size_t bytes = 0;
    struct split split = {0};
    LIST_EACH (const struct message, message, &messages)
        split.bytes += size_in_prompt(message);

    for (size_t index = messages.count; turn_index != SIZE_MAX && turns_left && index-- > 0;) {
        const struct message *message = messages.items[index];
        bytes += size_in_prompt(message);
        if (index < turn_index ? message->role != ROLE_USER : index != turn_index)
            continue;
        if (has_overflowed && split.last && bytes > split.bytes / 2)
            break;
        split.last = index ? messages.items[index - 1] : NULL;
        split.kept_bytes = bytes;
        turns_left--;
    }
    if ((turns_left && !has_overflowed) || split.kept_bytes == split.bytes)
        split.last = NULL;
    list_free(&messages);
    return split;
}

bool compaction_could_help(const struct core *core, size_t prompt_bytes)
{
    const struct turn *turn = &core->state->turn;
    if (turn->has_compacted || turn->is_closing || turn->shortening.wants_summary)
        return false;
    struct split split = choose_split(core, true);
    return split.last && split.bytes - split.kept_bytes >= prompt_bytes / 10;
}

static bool prepare(const struct core *core, const struct task *task, struct task_call *call)
{
    (void)task;
    const struct agent *agent = core->agent;
    if (!agent || (!agent->compaction.after_bytes && !core->state->turn.shortening.wants_summary))
        return false;
    call->model = agent_summary_model(agent, core->state->turn.fallback_depth);
    call->retry = &call->model->retry;
    call->is_optional = true;
    return true;
}

/* Without a summary the turn goes on with the whole conversation, and the next one tries again. */
static void finish(struct core *core, const struct task *task, const char *result,
                   const char *problem)
{
    struct record record = {0};
    if (result && result[strspn(result, " \t\r\n")])
        record.task_finished.summary = result;
    else
        record.task_finished.error = result ? "the summary is empty" : problem;
    tasks_finish(core, task, &record);
}

const struct task_type compaction_task = {TASK_COMPACT, prepare, .finish = finish};

bool compaction_prepare(struct core *core)
{
    const struct state *state = core->state;
    LIST_EACH (const struct task, task, &state->tasks) {
        if (task->kind == TASK_COMPACT) {
            tasks_run(core, &compaction_task, task->subject);
            return state->turn.has_compacted;
        }
    }
    const struct turn *turn = &state->turn;
    int64_t after_bytes = core->agent->compaction.after_bytes;
    if (turn->has_compacted || turn->model.count > 0 ||
        (!after_bytes && !turn->shortening.wants_summary))
        return true;
    struct split split = choose_split(core, turn->shortening.wants_summary);
    bool is_due =
        split.last && (turn->shortening.wants_summary || (int64_t)split.bytes > after_bytes);
    if (is_due)
        tasks_run(core, &compaction_task, split.last->id);
    return !is_due;
}
