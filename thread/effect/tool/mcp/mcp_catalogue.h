/* Makes an agent's catalogue from the pages of `tools/list`. A zeroed struct is an empty one. */
#pragma once

#include "base/list.h"
#include "effect/tool/mcp/mcp.h"

enum {
    MCP_CATALOGUE_PAGES_MAX = 100,
    MCP_CATALOGUE_TOOLS_MAX = 1000,
    MCP_CATALOGUE_INSTRUCTIONS_BYTES_MAX = 16 * 1024,
};

struct mcp_catalogue {
    struct list tools; /* cJSON, in the order of the server's names */
    size_t page_count;
    size_t size_bytes;
};

/* Adds the tools that the settings let through. Fails with the code `invalid_catalogue` for a page
 * that is malformed, or past the bounds above or `limits.toolResultSize`. */
bool mcp_catalogue_add(struct mcp_catalogue *catalogue, const cJSON *page,
                       const struct mcp_settings *settings, struct error *error);

/* Names the tools for the model, and appends what a `lister` gives (core/agent/agent.h). The first
 * tool also has the server's `instructions`, which may be NULL, as `serverInstructions`. */
void mcp_catalogue_write(struct mcp_catalogue *catalogue, const char *prefix,
                         const char *instructions, struct buffer *text);

/* The schema of the arguments of the tool that the server calls so, or NULL. */
const cJSON *mcp_catalogue_schema(const struct mcp_catalogue *catalogue, const char *remote_name);

/* Leaves it empty. */
void mcp_catalogue_free(struct mcp_catalogue *catalogue);
