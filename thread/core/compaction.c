/* A conversation that has grown too long gets a summary of its older turns, for the model alone. */
#include <stdlib.h>
#include <string.h>

#include "core/prompt.h"
#include "core/step.h"

enum {
    MEDIA_BYTES = 4096 /* what an image or a document counts for, whatever its encoding takes */
};

static size_t measure(const struct message *message)
{
    if (message->role != ROLE_USER && message->role != ROLE_ASSISTANT && message->role != ROLE_TOOL)
        return 0;
    size_t bytes = message->text.length;
    JSON_EACH (part, message->parts) {
        const char *text = json_get_string(part, "text");
        bytes += text ? strlen(text) : MEDIA_BYTES;
    }
    LIST_EACH (const struct tool_call, call, &message->calls)
        bytes += call->arguments.length;
    return bytes;
}

/* The last message to summarise, or NULL. The cut is before a question, so it parts no call from
 * its result. */
static const struct message *find_cut(const struct state *state,
                                      const struct agent_compaction *compaction)
{
    const struct list *messages = &state->transcript.messages;
    size_t first = prompt_first_position(state), cut = first, bytes = 0, kept_bytes = 0;
    int earlier_count = 1; /* of the turns that are kept; the present one always is */
    for (size_t index = messages->count; index-- > first;) {
        const struct message *message = messages->items[index];
        bytes += measure(message);
        bool begins_turn = index == state->turn.first_position ||
                           (index < state->turn.first_position && message->role == ROLE_USER);
        if (begins_turn && earlier_count++ == compaction->kept_turns) {
            cut = index;
            kept_bytes = bytes;
        }
    }
    bool is_due = (int64_t)bytes > compaction->after_bytes && cut > first && bytes > kept_bytes;
    return is_due ? messages->items[cut - 1] : NULL;
}

static bool prepare(const struct core *core, const struct task *task, struct task_call *call)
{
    (void)task;
    const struct agent *agent = core_agent(core);
    if (!agent || !agent->compaction.after_bytes)
        return false;
    call->model = agent->compaction.model.client
                      ? &agent->compaction.model
                      : agent_model_at(agent, core->state->turn.fallback_depth);
    call->retry = &call->model->retry;
    call->is_optional = true;
    return true;
}

/* Without a summary the turn goes on with the whole conversation, and the next one tries again. */
static void finish(struct core *core, const struct task *task, const char *result,
                   const char *problem)
{
    cJSON *payload = cJSON_CreateObject();
    if (result && result[strspn(result, " \t\r\n")])
        json_set_string(payload, "summary", result);
    else
        json_set_string(payload, "error", result ? "the summary is empty" : problem);
    tasks_finish(core, task, payload);
}

const struct task_type compaction_task = {prepare, .finish = finish};

bool compaction_prepare(struct core *core)
{
    const struct state *state = core->state;
    LIST_EACH (const struct task, task, &state->tasks) {
        if (task->kind == TASK_COMPACT) {
            tasks_run(core, TASK_COMPACT, task->subject);
            return state->turn.has_compacted;
        }
    }
    const struct agent_compaction *compaction = &core_agent(core)->compaction;
    bool may_compact =
        compaction->after_bytes && !state->turn.has_compacted && state->turn.model.count == 0;
    const struct message *last = may_compact ? find_cut(state, compaction) : NULL;
    if (last)
        tasks_run(core, TASK_COMPACT, last->id);
    return !last;
}
