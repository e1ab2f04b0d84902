/* The tools that the gateway runs in a turn: the agent's own, those that its servers listed, and
 * those that events have added. Of two with one name, the first in that order counts. */
#pragma once

#include "core/agent/agent.h"
#include "core/state/state.h"

/* Borrows from the configuration and the state. */
struct toolbox_tool {
    const char *name;
    const struct agent_tool *policy; /* its approval, retries and resource */
    const struct tool *tool;         /* may be NULL, as in its policy */
    const struct agent_hook *guard;  /* may be NULL */
    const cJSON *listing;            /* in a server's catalogue or among the added; or NULL */
    bool is_added;
    bool is_program;
};

/* Both return false if there is no such tool. `agent` may be NULL. */
bool toolbox_find(struct toolbox_tool *found, const struct state *state, const struct agent *agent,
                  const char *name);
bool toolbox_find_for_call(struct toolbox_tool *found, const struct state *state,
                           const struct agent *agent, const char *call_id);

/* Appends each but the program's, for the caller to free with list_free_all(). */
void toolbox_list(const struct state *state, const struct agent *agent, struct list *tools);

/* The first never returns NULL. */
const char *toolbox_description(const struct toolbox_tool *tool);
const cJSON *toolbox_parameters(const struct toolbox_tool *tool);

/* Whether a call with these arguments is known to be safe to make again after it may have acted. */
bool toolbox_may_repeat(const struct toolbox_tool *tool, const char *arguments);

/* Fails as schema_check() does. A server enforces a schema that we cannot use. */
bool toolbox_check_arguments(const struct toolbox_tool *tool, const cJSON *arguments,
                             struct error *error);

/* Appends the body of a call to a tool that an event has added, and returns where it goes: its
 * URL, or the code host's tool. */
const char *toolbox_write_added_call(struct buffer *body, const struct toolbox_tool *tool,
                                     const char *arguments);

/* What the server listed for this turn, or NULL. */
const cJSON *toolbox_catalog(const struct state *state, const struct agent *agent,
                             const struct agent_server *server);

/* `AGENT/NAME`, for the caller to free. */
char *toolbox_subject(const struct agent *agent, const char *name);
const char *toolbox_name_in(const char *subject); /* borrows its NAME */
