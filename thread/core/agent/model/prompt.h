/* What a model is asked, in a form that every provider accepts. */
#pragma once

#include "agui/message.h"

struct prompt_tool {
    const char *name;
    const char *description; /* never NULL */
    const cJSON *parameters; /* never NULL */
};

/* Borrows from the thread's state, so it is valid only until the thread next changes. */
struct prompt {
    /* The agent's instructions, then what the client contributes, marked as the client's. */
    struct buffer system;
    size_t stable_bytes; /* of that: the start which is the same for every thread of the agent */

    /* struct message: user, assistant, tool and reasoning, none of them empty reasoning or an empty
     * assistant. Reasoning comes right before the assistant message that it led to, and each
     * assistant message is followed by one result for each of its calls, in the calls' order. */
    struct list messages;

    bool has_summary; /* as the first of those */

    struct list tools;       /* struct prompt_tool */
    const char *forced_tool; /* one of them that must be called, or NULL */
    bool forbids_tools;      /* they are there only to explain the history */
    const cJSON *output;     /* a schema that the answer is to fit, as `system` says; or NULL */
    const char *traceparent; /* may be NULL */
    struct list repairs;     /* the messages that were made up to keep these rules */
    cJSON *no_parameters;    /* the schema of a tool that has none */
};

struct state;
struct agent;

void prompt_build(struct prompt *prompt, const struct state *state, const struct agent *agent);

/* Asks for a summary of the conversation through that message. Like the first, it keeps to the size
 * that an overflow has set for the turn. */
void prompt_build_summary(struct prompt *prompt, const struct state *state,
                          const struct agent *agent, const char *through_id);

void prompt_free(struct prompt *prompt);

/* The calls that a program makes have ids of their own kind, which no model's call gets. */
#define PROMPT_INNER_CALL_PREFIX "codecall"
bool prompt_is_inner_call(const char *call_id);

/* The result that a fork gives each call that was open in its origin. */
#define PROMPT_FORKED_RESULT                                                                       \
    "{\"status\":\"cancelled\",\"message\":\"This call was still open when the thread was "        \
    "forked. Only the other thread can make it.\"}"
