#include "log/scripts.h"

#include <stdio.h>
#include <string.h>

#include <openssl/sha.h>

static const char signal_source[] = {
#include "embedded/signal.lua.inc"
};
static const char claim_source[] = {
#include "embedded/claim.lua.inc"
};
static const char commit_source[] = {
#include "embedded/commit.lua.inc"
};
static const char renew_source[] = {
#include "embedded/renew.lua.inc"
};
static const char read_source[] = {
#include "embedded/read.lua.inc"
};
static const char put_source[] = {
#include "embedded/put.lua.inc"
};
static const char seal_source[] = {
#include "embedded/seal.lua.inc"
};
static const char archive_source[] = {
#include "embedded/archive.lua.inc"
};
static const char pair_source[] = {
#include "embedded/pair.lua.inc"
};
static const char delete_source[] = {
#include "embedded/delete.lua.inc"
};
static const char delete_hook_source[] = {
#include "embedded/delete_hook.lua.inc"
};
static const char erase_order_source[] = {
#include "embedded/erase_order.lua.inc"
};
static const char forks_source[] = {
#include "embedded/forks.lua.inc"
};
static const char set_aside_source[] = {
#include "embedded/set_aside.lua.inc"
};
static const char probe_source[] = {
#include "embedded/probe.lua.inc"
};
static const char stream_source[] = {
#include "embedded/stream.lua.inc"
};
static const char search_source[] = {
#include "embedded/search.lua.inc"
};
static const char upgrade_source[] = {
#include "embedded/upgrade.lua.inc"
};
static const char upload_source[] = {
#include "embedded/upload.lua.inc"
};
static const char usage_charge_source[] = {
#include "embedded/usage_charge.lua.inc"
};
static const char usage_erase_source[] = {
#include "embedded/usage_erase.lua.inc"
};
static const char activity_source[] = {
#include "embedded/activity.lua.inc"
};

static const char *const sources[SCRIPT_COUNT] = {
    [SCRIPT_SIGNAL] = signal_source,
    [SCRIPT_CLAIM] = claim_source,
    [SCRIPT_COMMIT] = commit_source,
    [SCRIPT_RENEW] = renew_source,
    [SCRIPT_READ] = read_source,
    [SCRIPT_PUT] = put_source,
    [SCRIPT_SEAL] = seal_source,
    [SCRIPT_ARCHIVE] = archive_source,
    [SCRIPT_DELETE] = delete_source,
    [SCRIPT_FORKS] = forks_source,
    [SCRIPT_SET_ASIDE] = set_aside_source,
    [SCRIPT_PROBE] = probe_source,
    [SCRIPT_STREAM] = stream_source,
    [SCRIPT_UPGRADE] = upgrade_source,
    [SCRIPT_SEARCH] = search_source,
    [SCRIPT_ERASE_ORDER] = erase_order_source,
    [SCRIPT_PAIR] = pair_source,
    [SCRIPT_DELETE_HOOK] = delete_hook_source,
    [SCRIPT_UPLOAD] = upload_source,
    [SCRIPT_USAGE_CHARGE] = usage_charge_source,
    [SCRIPT_USAGE_ERASE] = usage_erase_source,
    [SCRIPT_ACTIVITY] = activity_source,
};

static const char *digest_of(enum script script)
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

void scripts_add_call(struct redis_command *command, enum script script, bool with_source)
{
    redis_command_add(command, with_source ? "EVAL" : "EVALSHA");
    redis_command_add(command, with_source ? sources[script] : digest_of(script));
}
