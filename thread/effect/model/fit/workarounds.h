/* What a request gives up for a provider that has refused it, and which refusal calls for what. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Flags, in the order in which they are tried. */
enum workaround {
    WORKAROUND_NO_STREAM_OPTIONS = 1 << 0,
    WORKAROUND_NO_INCLUDE = 1 << 1,
    WORKAROUND_NO_FORMAT = 1 << 2, /* the API's own structured output */
    WORKAROUND_NO_TOOL_CHOICE = 1 << 3,
    WORKAROUND_SIGNED_CALLS = 1 << 4, /* Gemini's stand-in, where a call has no signature */
    WORKAROUND_UNSIGNED_CALLS = 1 << 5,
    WORKAROUND_UNSEALED = 1 << 6, /* no signed or encrypted reasoning */
    WORKAROUND_SHORT_IDS = 1 << 7,
    WORKAROUND_NO_SYSTEM = 1 << 8,
    WORKAROUND_ALTERNATION = 1 << 9,
    WORKAROUND_CALLS_AS_TEXT = 1 << 10,
    WORKAROUND_NO_UNANSWERED = 1 << 11, /* no user's message that another follows at once */
    WORKAROUND_NO_SUMMARY = 1 << 12,
    WORKAROUND_FEWER_TOOLS = 1 << 13, /* the only one that can be made again */
    WORKAROUND_SHORT_DESCRIPTIONS = 1 << 14,
    WORKAROUND_NO_EMPTY_SCHEMAS = 1 << 15,
    WORKAROUND_PLAIN_SCHEMAS = 1 << 16,
    WORKAROUND_SCHEMAS_AS_TEXT = 1 << 17,

    /* These say something about the model, whatever it is asked. */
    WORKAROUNDS_OF_MODEL = WORKAROUND_NO_STREAM_OPTIONS | WORKAROUND_NO_INCLUDE |
                           WORKAROUND_SIGNED_CALLS | WORKAROUND_UNSIGNED_CALLS |
                           WORKAROUND_SHORT_IDS | WORKAROUND_NO_SYSTEM | WORKAROUND_ALTERNATION,
    /* These hold for one list of tools. */
    WORKAROUNDS_OF_TOOLS = WORKAROUND_FEWER_TOOLS | WORKAROUND_SHORT_DESCRIPTIONS |
                           WORKAROUND_NO_EMPTY_SCHEMAS | WORKAROUND_PLAIN_SCHEMAS |
                           WORKAROUND_SCHEMAS_AS_TEXT,
};

/* A zeroed struct gives up nothing. */
struct workarounds {
    unsigned flags;
    size_t tools_max; /* with WORKAROUND_FEWER_TOOLS */
};

/* The flags that might answer a refusal. `cause` is the provider's wording. */
unsigned workarounds_for_cause(const char *cause);

enum blame {
    BLAME_ALL_IMAGES, /* the model has no vision */
    BLAME_ATTACHMENT,
    BLAME_SERVER,   /* it crashed, maybe on an attachment */
    BLAME_SETTINGS, /* the account or the configuration, whatever the prompt */
    BLAME_UNKNOWN,
};

/* What else that wording points to. */
enum blame workarounds_blame(const char *cause);

/* Adds one, for a prompt with that many tools. */
void workarounds_add(struct workarounds *workarounds, enum workaround workaround,
                     size_t tool_count);
