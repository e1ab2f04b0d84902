/* The Lua scripts of the folder `lua`, as they were embedded. */
#pragma once

#include "redis/redis.h"

enum script {
    SCRIPT_SIGNAL,
    SCRIPT_CLAIM,
    SCRIPT_COMMIT,
    SCRIPT_RENEW,
    SCRIPT_READ,
    SCRIPT_PUT,
    SCRIPT_SEAL,
    SCRIPT_ARCHIVE,
    SCRIPT_PAIR,
    SCRIPT_DELETE,
    SCRIPT_DELETE_HOOK,
    SCRIPT_ERASE_ORDER,
    SCRIPT_FORKS,
    SCRIPT_SET_ASIDE,
    SCRIPT_PROBE,
    SCRIPT_STREAM,
    SCRIPT_SEARCH,
    SCRIPT_UPGRADE,
    SCRIPT_UPLOAD,
    SCRIPT_USAGE_CHARGE,
    SCRIPT_USAGE_ERASE,
    SCRIPT_ACTIVITY,
    SCRIPT_COUNT,
};

/* Starts a command that runs the script. Without its source, Redis may answer NOSCRIPT. */
void scripts_add_call(struct redis_command *command, enum script script, bool with_source);
