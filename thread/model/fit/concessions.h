/* What a request gives up for a provider that has refused it, and which refusal calls for what. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Flags, in the order in which they are tried. */
enum concession {
    CONCEDE_NO_STREAM_OPTIONS = 1 << 0,
    CONCEDE_NO_INCLUDE = 1 << 1,
    CONCEDE_NO_FORMAT = 1 << 2, /* the API's own structured output */
    CONCEDE_NO_TOOL_CHOICE = 1 << 3,
    CONCEDE_SIGNED_CALLS = 1 << 4, /* Gemini's stand-in, where a call has no signature */
    CONCEDE_UNSIGNED_CALLS = 1 << 5,
    CONCEDE_UNSEALED = 1 << 6, /* no signed or encrypted reasoning */
    CONCEDE_SHORT_IDS = 1 << 7,
    CONCEDE_NO_SYSTEM = 1 << 8,
    CONCEDE_ALTERNATION = 1 << 9,
    CONCEDE_CALLS_AS_TEXT = 1 << 10,
    CONCEDE_NO_UNANSWERED = 1 << 11, /* no user's message that another follows at once */
    CONCEDE_NO_SUMMARY = 1 << 12,
    CONCEDE_FEWER_TOOLS = 1 << 13, /* the only one that can be made again */
    CONCEDE_SHORT_DESCRIPTIONS = 1 << 14,
    CONCEDE_NO_EMPTY_SCHEMAS = 1 << 15,
    CONCEDE_PLAIN_SCHEMAS = 1 << 16,
    CONCEDE_SCHEMAS_AS_TEXT = 1 << 17,

    /* These say something about the model, whatever it is asked. */
    CONCESSIONS_OF_MODEL = CONCEDE_NO_STREAM_OPTIONS | CONCEDE_NO_INCLUDE | CONCEDE_SIGNED_CALLS |
                           CONCEDE_UNSIGNED_CALLS | CONCEDE_SHORT_IDS | CONCEDE_NO_SYSTEM |
                           CONCEDE_ALTERNATION,
    /* These hold for one list of tools. */
    CONCESSIONS_OF_TOOLS = CONCEDE_FEWER_TOOLS | CONCEDE_SHORT_DESCRIPTIONS |
                           CONCEDE_NO_EMPTY_SCHEMAS | CONCEDE_PLAIN_SCHEMAS |
                           CONCEDE_SCHEMAS_AS_TEXT,
};

/* A zeroed struct gives up nothing. */
struct concessions {
    unsigned made;
    size_t tools_max; /* with CONCEDE_FEWER_TOOLS */
};

/* The flags that might answer a refusal. `cause` is the provider's wording. */
unsigned concessions_called_for(const char *cause);

enum blame {
    BLAME_ALL_IMAGES, /* the model has no vision */
    BLAME_ATTACHMENT,
    BLAME_SERVER,   /* it crashed, maybe on an attachment */
    BLAME_SETTINGS, /* the account or the configuration, whatever the prompt */
    BLAME_UNKNOWN,
};

/* What else that wording points to. */
enum blame concessions_blame(const char *cause);

/* Adds one, for a prompt with that many tools. */
void concessions_make(struct concessions *concessions, enum concession concession,
                      size_t tool_count);
