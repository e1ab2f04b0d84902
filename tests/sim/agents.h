/* The configuration of one seed. A tool takes {"n": a number}, unless it asks an agent by message.
 */
#pragma once

#include "core/agent/agent.h"

#define AGENTS_CLIENT_TOOL "paint"

void agents_begin(void);
void agents_end(void);

/* What these add lasts until the seed ends, and its caller may change it. A model has the tools
 * `look`, `pay` and `wire`, and a clerk also some of all that makes the core call out for its own
 * ends. A composite takes `plan` over. */
struct agent *agents_add_model(const char *name);
struct agent *agents_add_clerk(const char *name);
struct agent *agents_add_upstream(const char *name);
struct agent *agents_add_composite(const char *name, struct plan *plan);

/* Makes a model answer with what agents_make_output() gives: {ok, to, items, by}. */
void agents_type_output(struct agent *agent);
const char *agents_make_output(void);

/* Has the agent called `name` answer the calls of that tool. */
void agents_delegate(struct agent *agent, size_t tool_index, const char *name);

const struct list *agents_list(void);
bool agents_have_webhook(void);

/* Mostly the favourite, but a thread may pass between agents. */
void agents_favour(const struct agent *agent);
const char *agents_pick_name(void);

bool agents_accept_arguments(const cJSON *arguments);
