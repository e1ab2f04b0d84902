/* The Lua scripts of the folder `scripts`, as they were embedded. The strings are static. */
#pragma once

enum script {
    SCRIPT_SIGNAL,
    SCRIPT_CLAIM,
    SCRIPT_COMMIT,
    SCRIPT_APPEND,
    SCRIPT_READ,
    SCRIPT_JOURNAL,
    SCRIPT_DELETE,
    SCRIPT_STREAM,
    SCRIPT_COUNT,
};

const char *script_source(enum script script);

/* The name that Redis knows it by. */
const char *script_digest(enum script script);
