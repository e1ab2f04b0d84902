/* A prompt that the model refuses as too large is made smaller until it fits: first by a summary of
 * the earlier turns, then by a third each time. Providers count in tokens of their own, and not all
 * say how many were too many. Each record that does so has `makesRoom`. */
#include "core/prompt_size.h"
#include "core/step.h"

enum {
    PROMPT_BYTES_MIN = 1024 /* below that, it is the tools or the instructions that do not fit */
};

/* Frees the prompt. */
static size_t take_size(struct prompt *prompt)
{
    size_t bytes = prompt_size(prompt);
    prompt_free(prompt);
    return bytes;
}

static cJSON *shrink(int64_t bytes, int64_t limit_bytes)
{
    bytes = (limit_bytes && limit_bytes < bytes ? limit_bytes : bytes) * 2 / 3;
    if (bytes < PROMPT_BYTES_MIN)
        return NULL;
    cJSON *room = cJSON_CreateObject();
    json_set_integer(room, "bytes", bytes);
    return room;
}

cJSON *overflow_of_answer(const struct core *core)
{
    struct prompt prompt;
    prompt_build(&prompt, core->state, core_agent(core));
    size_t bytes = take_size(&prompt);
    if (!compaction_could_help(core, bytes))
        return shrink((int64_t)bytes, core->state->turn.room.prompt_bytes);
    cJSON *room = cJSON_CreateObject();
    json_set_boolean(room, "summary", true);
    return room;
}

cJSON *overflow_of_summary(const struct core *core, const struct task *task)
{
    struct prompt prompt;
    prompt_build_summary(&prompt, core->state, core_agent(core), task->subject);
    return shrink((int64_t)take_size(&prompt), core->state->turn.room.summary_bytes);
}

void overflow_report(struct core *core, const cJSON *room)
{
    bool summarises = json_get(room, "summary") != NULL;
    core_report_omission(core, "context_shortened",
                         summarises ? "The conversation is too long for the model, which gets a "
                                      "summary in place of its earlier turns."
                                    : "The conversation is too long for the model, which does not "
                                      "get all of its longest or oldest parts.",
                         NULL);
}
