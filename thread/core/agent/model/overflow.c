/* What is done when a model refuses a prompt as too large, the least harmful first: a summary of
 * the earlier turns, then the fallbacks, which may take more, then a cut of a third each time.
 * Providers count in tokens of their own, and not all say how many were too many. */
#include "core/agent/model/prompt_size.h"
#include "core/internal.h"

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
    cJSON *shortening = cJSON_CreateObject();
    json_set_integer(shortening, "bytes", bytes);
    return shortening;
}

cJSON *overflow_of_answer(const struct core *core, bool overflowed, bool has_fallback)
{
    const struct shortening *so_far = &core->state->turn.shortening;
    bool is_cut = so_far->prompt_bytes > 0;
    /* The last fallback has failed for another reason, so the model that overflowed gets a cut. */
    bool returns = !overflowed && !has_fallback && so_far->fell_back && !is_cut;
    if (!overflowed && !returns)
        return NULL;

    struct prompt prompt;
    prompt_build(&prompt, core->state, core->agent);
    size_t bytes = take_size(&prompt);
    cJSON *shortening = NULL;
    if (overflowed && compaction_could_help(core, bytes)) {
        shortening = cJSON_CreateObject();
        json_set_boolean(shortening, "summary", true);
    } else if (is_cut || !has_fallback) {
        shortening = shrink((int64_t)bytes, so_far->prompt_bytes);
    }
    if (shortening && returns)
        json_set_boolean(shortening, "returns", true);
    return shortening;
}

cJSON *overflow_of_summary(const struct core *core, const struct task *task)
{
    struct prompt prompt;
    prompt_build_summary(&prompt, core->state, core->agent, task->subject);
    return shrink((int64_t)take_size(&prompt), core->state->turn.shortening.summary_bytes);
}

void overflow_report(struct core *core, const cJSON *shortening)
{
    bool summarises = json_get(shortening, "summary") != NULL;
    core_report_omission(core, "context_shortened",
                         summarises ? "The conversation is too long for the model, which gets a "
                                      "summary in place of its earlier turns."
                                    : "The conversation is too long for the model, which does not "
                                      "get all of its longest or oldest parts.",
                         NULL);
}
