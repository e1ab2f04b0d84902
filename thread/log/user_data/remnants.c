#include "log/user_data/remnants.h"

#include <stdlib.h>
#include <string.h>

#include <openssl/sha.h>

#include "base/memory.h"
#include "log/keys.h"

enum {
    HASH_COUNT = 1 << 24
};

struct remnants_search {
    size_t unanswered_count;
    bool may_remain;
    remnants_answered *answered;
    void *context;
};

/* As owe() of deletion.lua. `name` may be NULL. */
static int64_t hash_of(char kind, const char *name)
{
    char *text = memory_format("%c%s", kind, name ? name : "");
    unsigned char digest[SHA_DIGEST_LENGTH];
    SHA1((const unsigned char *)text, strlen(text), digest);
    free(text);
    return digest[0] << 16 | digest[1] << 8 | digest[2];
}

static void on_reply(void *context, const redisReply *reply)
{
    struct remnants_search *search = context;
    search->may_remain |= !reply || reply->type != REDIS_REPLY_ARRAY || reply->elements > 0;
    if (--search->unanswered_count > 0)
        return;
    if (search->answered)
        search->answered(search->context, search->may_remain);
    free(search);
}

static void ask(struct remnants_search *search, struct store *store, int64_t lowest_score,
                int64_t highest_score)
{
    unsigned part_count = keys_index_part_count(store_address(store));
    for (unsigned partition = 0; partition < part_count; partition++) {
        struct redis_command command = {0};
        redis_command_add(&command, "ZRANGEBYSCORE");
        keys_add_index(&command, store_address(store), partition, "remnants", NULL);
        redis_command_add_integer(&command, lowest_score);
        redis_command_add_integer(&command, highest_score);
        redis_command_add(&command, "LIMIT");
        redis_command_add_integer(&command, 0);
        redis_command_add_integer(&command, 1);
        if (shards_send(store_shards(store), partition, &command, on_reply, search))
            search->unanswered_count++;
        else
            search->may_remain = true;
        redis_command_free(&command);
    }
}

struct remnants_search *remnants_find(struct store *store, const struct scope *scope,
                                      remnants_answered *answered, void *context)
{
    struct remnants_search *search = memory_allocate(sizeof *search);
    *search = (struct remnants_search){.answered = answered, .context = context};
    int64_t base =
        (scope->owner ? hash_of('u', scope->owner) : hash_of('t', scope->tenant)) * HASH_COUNT;
    int64_t in_tenant = base + hash_of('t', scope->tenant), in_none = base + hash_of('t', NULL);
    if (scope->tenant)
        ask(search, store, in_tenant, in_tenant);
    if (scope->is_own)
        ask(search, store, in_none, in_none);
    else if (!scope->tenant)
        ask(search, store, base, base + HASH_COUNT - 1);
    if (search->unanswered_count)
        return search;
    free(search);
    return NULL;
}

void remnants_forget(struct remnants_search *search)
{
    if (search)
        search->answered = NULL;
}

void remnants_remove(struct store *store, unsigned partition, const char *member)
{
    struct redis_command command = {0};
    redis_command_add(&command, "EVAL");
    redis_command_add(&command, "redis.call('ZREM', KEYS[1], ARGV[1]) "
                                "redis.call('ZREM', KEYS[2], 'u' .. ARGV[1], 't' .. ARGV[1])");
    redis_command_add_integer(&command, 2);
    keys_add_index(&command, store_address(store), partition, "due", NULL);
    keys_add_index(&command, store_address(store), partition, "remnants", NULL);
    redis_command_add(&command, member);
    shards_send(store_shards(store), partition, &command, NULL, NULL);
    redis_command_free(&command);
}
