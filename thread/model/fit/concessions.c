#include "model/fit/concessions.h"

#include "base/memory.h"
#include "base/text.h"
#include "model/phrases.h"

enum {
    PHRASES_MAX = 12,
    TOOLS_MAX_USUAL = 128,
    TOOLS_MAX_LEAST = 16,
};

/* A phrase that matches by chance costs one request, so they are broad. */
static const struct {
    unsigned concessions;
    const char *phrases[PHRASES_MAX + 1];
} remedies[] = {
    {CONCEDE_NO_STREAM_OPTIONS, {"stream_options"}},
    {CONCEDE_NO_INCLUDE, {"encrypted content is not supported", "[\"']include[\"']"}},
    {CONCEDE_NO_FORMAT,
     {"response_format", "text.format", "json_schema", "output?format", "output_config"}},
    {CONCEDE_NO_TOOL_CHOICE, {"tool?choice", "toolChoice", "forc*tool", "forced function"}},
    {CONCEDE_SIGNED_CALLS, {"missing*thought?signature"}},
    {CONCEDE_UNSIGNED_CALLS, {"extra_content"}},
    {CONCEDE_UNSEALED,
     {"signature", "encrypted", "reasoning_details", "thinking*block", "type 'reasoning'"}},
    {CONCEDE_SHORT_IDS, {"tool?call?id", "tool_use.id", "toolUseId"}},
    {CONCEDE_NO_SYSTEM, {"system role", "system messages are not", "developer instruction is not"}},
    {CONCEDE_ALTERNATION | CONCEDE_CALLS_AS_TEXT,
     {"must alternate", "after role", "expected last role", "message_order", "roles are supported",
      "function call turn", "function response turn", "content or tool_calls",
      "single tool-calls"}},
    {CONCEDE_NO_UNANSWERED | CONCEDE_NO_SUMMARY,
     {"content_filter", "content management policy", "invalid_prompt"}},
    {CONCEDE_FEWER_TOOLS,
     {"tools*array too long", "tools*maximum number of items", "too many tools",
      "too many functions", "number of tools", "at most*tools", "at most*function declarations",
      "maximum tools"}},
    {CONCEDE_SHORT_DESCRIPTIONS,
     {"description*too long", "too long*description", "description*at most"}},
    {CONCEDE_NO_EMPTY_SCHEMAS, {"parameters.properties: should be non-empty"}},
    {CONCEDE_PLAIN_SCHEMAS | CONCEDE_SCHEMAS_AS_TEXT,
     {"schema", "function?declaration", "functionDeclaration", "tools*parameters", "grammar"}},
    /* Often all that Gemini says. */
    {CONCEDE_PLAIN_SCHEMAS, {"request contains an invalid argument"}},
};

unsigned concessions_called_for(const char *cause)
{
    unsigned concessions = 0;
    for (size_t index = 0; index < COUNT_OF(remedies); index++)
        if (phrases_match_any(cause, remedies[index].phrases))
            concessions |= remedies[index].concessions;
    return concessions;
}

enum blame concessions_blame(const char *cause)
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

void concessions_make(struct concessions *concessions, enum concession concession,
                      size_t tool_count)
{
    if (concession == CONCEDE_FEWER_TOOLS) {
        size_t refused = concessions->made & concession ? concessions->tools_max : tool_count;
        size_t half = refused / 2 > TOOLS_MAX_LEAST ? refused / 2 : TOOLS_MAX_LEAST;
        concessions->tools_max = refused > TOOLS_MAX_USUAL ? TOOLS_MAX_USUAL : half;
    }
    concessions->made |= concession;
}
