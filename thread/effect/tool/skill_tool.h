/* The two tools that read skills, off the loop. Both take the argument `name`, a folder in the
 * root that their schema vouches for. */
#pragma once

#include "effect/tool/tool.h"

enum skill_tool_job {
    SKILL_TOOL_LOAD, /* gives the body of SKILL.md, and lists the other files */
    SKILL_TOOL_READ, /* gives the file at the argument `path` */
};

/* Copies `root`, the folder of all skills. */
struct tool *skill_tool_create(enum skill_tool_job job, const char *root);
