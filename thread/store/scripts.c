#include "store/scripts.h"

#include <stdio.h>
#include <string.h>

#include <openssl/sha.h>

static const char *const sources[SCRIPT_COUNT] = {
    [SCRIPT_SIGNAL] =
        (const char[]){
#include "embedded/signal.lua.inc"
        },
    [SCRIPT_CLAIM] =
        (const char[]){
#include "embedded/claim.lua.inc"
        },
    [SCRIPT_COMMIT] =
        (const char[]){
#include "embedded/commit.lua.inc"
        },
    [SCRIPT_APPEND] =
        (const char[]){
#include "embedded/append.lua.inc"
        },
    [SCRIPT_READ] =
        (const char[]){
#include "embedded/read.lua.inc"
        },
    [SCRIPT_JOURNAL] =
        (const char[]){
#include "embedded/journal.lua.inc"
        },
    [SCRIPT_STREAM] =
        (const char[]){
#include "embedded/stream.lua.inc"
        },
    [SCRIPT_DELETE] =
        (const char[]){
#include "embedded/delete.lua.inc"
        },
};

const char *script_source(enum script script)
{
    return sources[script];
}

const char *script_digest(enum script script)
{
    static char digests[SCRIPT_COUNT][2 * SHA_DIGEST_LENGTH + 1];
    if (digests[script][0])
        return digests[script];
    unsigned char digest[SHA_DIGEST_LENGTH];
    SHA1((const unsigned char *)sources[script], strlen(sources[script]), digest);
    for (size_t index = 0; index < sizeof digest; index++)
        snprintf(digests[script] + 2 * index, 3, "%02x", digest[index]);
    return digests[script];
}
