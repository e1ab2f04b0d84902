#include "effect/model/fit/workarounds.h"

#include "base/memory.h"
#include "base/text.h"
#include "effect/model/phrases.h"

enum {
    PHRASES_MAX = 12,
    TOOLS_MAX_USUAL = 128,
    TOOLS_MAX_LEAST = 16,
};

/* A phrase that matches by chance costs one request, so they are broad. */
static const struct {
    unsigned workarounds;
    const char *phrases[PHRASES_MAX + 1];
} causes[] = {
    {WORKAROUND_NO_STREAM_OPTIONS, {"stream_options"}},
    {WORKAROUND_NO_INCLUDE, {"encrypted content is not supported", "[\"']include[\"']"}},
    {WORKAROUND_NO_FORMAT,
     {"response_format", "text.format", "json_schema", "output?format", "output_config"}},
    {WORKAROUND_NO_TOOL_CHOICE, {"tool?choice", "toolChoice", "forc*tool", "forced function"}},
    {WORKAROUND_SIGNED_CALLS, {"missing*thought?signature"}},
    {WORKAROUND_UNSIGNED_CALLS, {"extra_content"}},
    {WORKAROUND_UNSEALED,
     {"signature", "encrypted", "reasoning_details", "thinking*block", "type 'reasoning'"}},
    {WORKAROUND_SHORT_IDS, {"tool?call?id", "tool_use.id", "toolUseId"}},
    {WORKAROUND_NO_SYSTEM,
     {"system role", "system messages are not", "developer instruction is not"}},
    {WORKAROUND_ALTERNATION | WORKAROUND_CALLS_AS_TEXT,
     {"must alternate", "after role", "expected last role", "message_order", "roles are supported",
      "function call turn", "function response turn", "content or tool_calls",
      "single tool-calls"}},
    {WORKAROUND_NO_UNANSWERED | WORKAROUND_NO_SUMMARY,
     {"content_filter", "content management policy", "invalid_prompt"}},
    {WORKAROUND_FEWER_TOOLS,
     {"tools*array too long", "tools*maximum number of items", "too many tools",
      "too many functions", "number of tools", "at most*tools", "at most*function declarations",
      "maximum tools"}},
    {WORKAROUND_SHORT_DESCRIPTIONS,
     {"description*too long", "too long*description", "description*at most"}},
    {WORKAROUND_NO_EMPTY_SCHEMAS, {"parameters.properties: should be non-empty"}},
    {WORKAROUND_PLAIN_SCHEMAS | WORKAROUND_SCHEMAS_AS_TEXT,
     {"schema", "function?declaration", "functionDeclaration", "tools*parameters", "grammar"}},
    /* Often all that Gemini says. */
    {WORKAROUND_PLAIN_SCHEMAS, {"request contains an invalid argument"}},
};

unsigned workarounds_for_cause(const char *cause)
{
    unsigned workarounds = 0;
    for (size_t index = 0; index < COUNT_OF(causes); index++)
        if (phrases_match_any(cause, causes[index].phrases))
            workarounds |= causes[index].workarounds;
    return workarounds;
}

enum blame workarounds_blame(const char *cause)
{
    static const char *const phrases[BLAME_UNKNOWN][PHRASES_MAX + 1] = {
        [BLAME_ALL_IMAGES] = {"image input is not supported", "support image input",
                              "image_url is only supported", "not a multimodal model",
                              "at most 0 image"},
        [BLAME_ATTACHMENT] = {"image", "audio", "pdf", "multimodal", "multi-modal", "download",
                              "url='"},
        [BLAME_SETTINGS] = {"api?key", "credit balance", "billing", "usage limit", "quota",
                            "unsupported parameter", "temperature", "max_tokens", "invalid model",
                            "model_not_found"},
    };
    /* That alone is an uncaught exception in a Python server, as vLLM has had for a dead URL. */
    if (text_equal(cause, "Internal Server Error"))
        return BLAME_SERVER;
    for (size_t blame = 0; blame < COUNT_OF(phrases); blame++)
        if (phrases_match_any(cause, phrases[blame]))
            return (enum blame)blame;
    return BLAME_UNKNOWN;
}

void workarounds_add(struct workarounds *workarounds, enum workaround workaround, size_t tool_count)
{
    if (workaround == WORKAROUND_FEWER_TOOLS) {
        size_t refused = workarounds->flags & workaround ? workarounds->tools_max : tool_count;
        size_t half = refused / 2 > TOOLS_MAX_LEAST ? refused / 2 : TOOLS_MAX_LEAST;
        workarounds->tools_max = refused > TOOLS_MAX_USUAL ? TOOLS_MAX_USUAL : half;
    }
    workarounds->flags |= workaround;
}
