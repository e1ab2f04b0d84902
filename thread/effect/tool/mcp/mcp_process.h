/* The process of a stdio server, and whatever it starts: lines in and out, and an end to all. */
#pragma once

#include "effect/tool/mcp/mcp.h"

struct mcp_process;

/* None runs inside a function of this header. */
struct mcp_process_listener {
    void (*output)(void *context, const struct buffer *line);
    void (*diagnostic)(void *context, const struct buffer *line); /* its start, if it is long */
    void (*written)(void *context, int64_t ticket, bool is_whole);

    /* Comes last, once. `cause` completes "The process ...". The process is then freed. */
    void (*ended)(void *context, const char *cause);
    void *context;
};

/* Returns NULL with the code `spawn_failed` if the command cannot be run. */
struct mcp_process *mcp_process_start(uv_loop_t *loop, const struct mcp_settings *settings,
                                      struct mcp_process_listener listener, struct error *error);

/* Takes the contents of `line` over. Returns false if the process is on its way out. */
bool mcp_process_write(struct mcp_process *process, struct buffer *line, int64_t ticket);

/* Closes its input, then sends SIGTERM and SIGKILL, a second apart. */
void mcp_process_stop(struct mcp_process *process);
