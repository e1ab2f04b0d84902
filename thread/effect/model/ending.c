#include "effect/model/ending.h"

#include <fnmatch.h>

#include "base/memory.h"

enum {
    REASONS_MAX = 16
};

/* Patterns for fnmatch(), since Gemini adds a detail, as in `content_filter: RECITATION`. An answer
 * with calls is not told from one without: Gemini ends both with `stop`. */
static const char *const reasons[ENDING_UNKNOWN][REASONS_MAX] = {
    [ENDING_NONE] = {"", "null", "none", "finish_reason_unspecified"},
    [ENDING_NATURAL] = {"stop", "stop_sequence", "end", "end_turn", "eos", "eos_token", "complete",
                        "completed", "finished", "normal", "tool_call", "tool_calls", "tool_use",
                        "function_call"},
    [ENDING_LENGTH] = {"length", "max_length", "max_tokens", "max_output_tokens"},
    [ENDING_WINDOW] = {"model_length", "model_context_window_exceeded"},
    [ENDING_FILTERED] = {"content_filter*", "refusal", "safety", "recitation", "blocklist",
                         "prohibited_content", "spii", "sensitive", "guardrail_intervened"},
    [ENDING_BROKEN] = {"error", "network_error", "abort", "insufficient_system_resource",
                       "pause_turn"},
    [ENDING_MALFORMED] = {"function_call_filter*", "malformed_*", "unexpected_tool_call",
                          "schema_enforcement_failed"},
};

enum model_ending model_ending_classify(const char *reason)
{
    for (size_t ending = 0; ending < COUNT_OF(reasons); ending++)
        for (size_t index = 0; index < REASONS_MAX && reasons[ending][index]; index++)
            if (fnmatch(reasons[ending][index], reason ? reason : "", FNM_CASEFOLD) == 0)
                return (enum model_ending)ending;
    return ENDING_UNKNOWN;
}
