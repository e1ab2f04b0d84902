#include "world/network.h"

#include <stdlib.h>
#include <string.h>

#include "sim.h"
#include "world/redis_server.h"

enum {
    SILENCE_MS_MAX = 5000, /* after which a node gives a connection up */
    RECONNECT_MS_MAX = 300,
};

enum link_kind {
    LINK_COMMANDS,
    LINK_BULK,
    LINK_SUBSCRIPTIONS,
    LINK_KIND_COUNT,
};

struct callback {
    redis_answered *answered;
    void *context;
};

/* One connection. It lasts until the seed ends. */
struct link {
    struct shards *shards;
    enum link_kind kind;
    uint64_t session;
    struct list unanswered; /* struct callback */
    struct list commands;   /* struct redis_command: those that are on their way */
    struct list replies;
    struct table channels; /* a set */
};

/* This too lasts until the seed ends. */
struct shards {
    struct process *process;
    struct shards_listener listener;
    struct link *links[LINK_KIND_COUNT]; /* NULL while it is down */
    int64_t silent_until_ms;
    int64_t disturbed_ms;
    bool is_unplugged;
};

struct replica_wait {
    void (*confirmed)(void *context, bool is_replicated);
    void *context;
};

static struct list links;
static bool has_replicas;

void network_begin(void)
{
    has_replicas = sim_chance(20);
}

static void free_command(struct redis_command *command)
{
    redis_command_free(command);
    free(command);
}

static void answer(struct callback *callback, const redisReply *reply)
{
    if (callback->answered)
        callback->answered(callback->context, reply);
    free(callback);
}

void network_end(void)
{
    LIST_EACH (struct link, link, &links) {
        list_free(&link->unanswered);
        list_free(&link->commands);
        list_free(&link->replies);
        table_free(&link->channels);
    }
    list_free(&links);
}

static bool is_up(const struct link *link)
{
    return link->shards->links[link->kind] == link;
}

static bool postpone(struct link *link, struct process *process, void (*retry)(void *link))
{
    int64_t wait_ms = link->shards->silent_until_ms - sim.now_ms;
    if (wait_ms > 0)
        loop_after(process, wait_ms + (int64_t)sim_below(RECONNECT_MS_MAX), retry, link);
    return wait_ms > 0;
}

static void on_reply_arrives(void *context)
{
    struct link *link = context;
    const struct shards *shards = link->shards;
    if (postpone(link, shards->process, on_reply_arrives))
        return;
    redisReply *reply = list_remove_at(&link->replies, 0);
    if (is_up(link) && link->kind == LINK_SUBSCRIPTIONS) {
        shards->listener.pushed(shards->listener.context, link->session, reply);
    } else if (is_up(link)) {
        answer(list_remove_at(&link->unanswered, 0), reply);
    }
    redis_server_free_reply(reply);
}

static void send_reply(struct link *link, redisReply *reply)
{
    list_append(&link->replies, reply);
    loop_after(link->shards->process, sim_delay_ms(sim.latency_ms), on_reply_arrives, link);
}

int64_t network_publish(const char *channel, const char *text)
{
    int64_t count = 0;
    LIST_EACH (struct link, link, &links) {
        if (!is_up(link) || !table_get(&link->channels, channel))
            continue;
        send_reply(link, redis_server_make_push("message", channel, text));
        count++;
    }
    return count;
}

static redisReply *subscribe(struct link *link, const struct redis_command *command)
{
    const char *cursor = command->encoded.data;
    size_t length;
    bool subscribes = *redis_server_next_argument(&cursor, &length) == 'S';
    const char *name = redis_server_next_argument(&cursor, &length);
    const char *channel = sim_format("%.*s", (int)length, name);
    if (subscribes)
        table_add(&link->channels, channel);
    else
        table_remove(&link->channels, channel);
    return redis_server_make_push(subscribes ? "subscribe" : "unsubscribe", channel, "");
}

static void on_command_arrives(void *context)
{
    struct link *link = context;
    if (!link->commands.count || postpone(link, NULL, on_command_arrives))
        return;
    struct redis_command *command = list_remove_at(&link->commands, 0);
    if (!is_up(link))
        sim_count("command outlived its connection");
    if (link->kind == LINK_SUBSCRIPTIONS)
        send_reply(link, subscribe(link, command));
    else
        send_reply(link, redis_server_execute(command));
    free_command(command);
}

static bool send_on(struct shards *shards, enum link_kind kind, const struct redis_command *command,
                    redis_answered *answered, void *context)
{
    struct link *link = shards->links[kind];
    if (!link || shards->is_unplugged)
        return false;
    struct redis_command *copy = memory_allocate(sizeof *copy);
    redis_command_add_all(copy, command);
    list_append(&link->commands, copy);
    loop_after(NULL, sim_delay_ms(sim.latency_ms), on_command_arrives, link);
    if (kind != LINK_SUBSCRIPTIONS) {
        struct callback *callback = memory_allocate(sizeof *callback);
        *callback = (struct callback){answered, context};
        list_append(&link->unanswered, callback);
    }
    return true;
}

static void connect_all(void *context)
{
    struct shards *shards = context;
    if (shards->is_unplugged)
        return;
    if (shards->silent_until_ms > sim.now_ms) {
        loop_after(shards->process, shards->silent_until_ms - sim.now_ms, connect_all, shards);
        return;
    }
    if (!shards->links[LINK_COMMANDS])
        shards->disturbed_ms = sim.now_ms;
    for (enum link_kind kind = 0; kind < LINK_KIND_COUNT; kind++) {
        if (shards->links[kind])
            continue;
        struct link *link = shards->links[kind] = sim_allocate(sizeof *link);
        *link = (struct link){shards, kind, .session = links.count + 1};
        list_append(&links, link);
    }
    shards->listener.changed(shards->listener.context);
}

static void break_link(struct link *link)
{
    if (!link || !is_up(link))
        return;
    link->shards->links[link->kind] = NULL;
    if (link->kind == LINK_COMMANDS)
        link->shards->disturbed_ms = sim.now_ms;
    for (size_t lost_count = sim_below(link->commands.count + 1); lost_count > 0; lost_count--)
        free_command(list_remove_at(&link->commands, link->commands.count - 1));
    LIST_EACH (struct callback, callback, &link->unanswered)
        answer(callback, NULL);
    link->unanswered.count = 0;
}

static void on_link_breaks(void *context)
{
    struct link *link = context;
    struct shards *shards = link->shards;
    if (!is_up(link))
        return;
    sim_trace("%s loses connection %d", shards->process->name, link->kind);
    break_link(link);
    shards->listener.changed(shards->listener.context);
    loop_after(shards->process, (int64_t)sim_below(RECONNECT_MS_MAX), connect_all, shards);
}

void network_break_one(struct shards *shards)
{
    struct link *link = shards->links[sim_below(LINK_KIND_COUNT)];
    if (link)
        loop_after(shards->process, 0, on_link_breaks, link);
}

void network_cut_off(struct shards *shards, int64_t duration_ms)
{
    int64_t patience_ms = (int64_t)sim_below(2 * (size_t)SILENCE_MS_MAX);
    if (shards->silent_until_ms < sim.now_ms + duration_ms)
        shards->silent_until_ms = sim.now_ms + duration_ms;
    for (enum link_kind kind = 0; kind < LINK_KIND_COUNT; kind++) {
        if (shards->links[kind] && (patience_ms < duration_ms || duration_ms > SILENCE_MS_MAX))
            loop_after(shards->process, patience_ms / 2, on_link_breaks, shards->links[kind]);
    }
}

void network_unplug(struct shards *shards)
{
    shards->is_unplugged = true;
}

bool network_is_sound(void)
{
    LIST_EACH (const struct link, link, &links) {
        if (link->shards->silent_until_ms > sim.now_ms || (!is_up(link) && link->commands.count))
            return false;
    }
    return true;
}

struct shards *shards_open(uv_loop_t *loop, const struct redis_address *address,
                           int64_t replica_count)
{
    (void)address, (void)replica_count;
    struct shards *shards = sim_allocate(sizeof *shards);
    *shards = (struct shards){loop_process_of(loop), .disturbed_ms = sim.now_ms};
    loop_after(shards->process, 0, connect_all, shards);
    return shards;
}

void shards_listen(struct shards *shards, struct shards_listener listener)
{
    shards->listener = listener;
}

void shards_close(struct shards *shards)
{
    network_unplug(shards);
    for (enum link_kind kind = 0; kind < LINK_KIND_COUNT; kind++)
        break_link(shards->links[kind]);
}

bool shards_is_ready(const struct shards *shards, unsigned partition)
{
    (void)partition;
    return shards->links[LINK_COMMANDS] && shards->links[LINK_BULK] &&
           shards->links[LINK_SUBSCRIPTIONS];
}

const char *shards_objection(const struct shards *shards, unsigned partition)
{
    (void)shards, (void)partition;
    return NULL;
}

int64_t shards_calm_ms(const struct shards *shards, unsigned partition)
{
    (void)partition;
    return sim.now_ms - shards->disturbed_ms;
}

bool shards_send(struct shards *shards, unsigned partition, const struct redis_command *command,
                 redis_answered *answered, void *context)
{
    (void)partition;
    return send_on(shards, LINK_COMMANDS, command, answered, context);
}

bool shards_send_bulk(struct shards *shards, unsigned partition,
                      const struct redis_command *command, redis_answered *answered, void *context)
{
    (void)partition;
    return send_on(shards, LINK_BULK, command, answered, context);
}

bool shards_has_replicas(const struct shards *shards)
{
    (void)shards;
    return has_replicas;
}

static void on_replicas(void *context, const redisReply *reply)
{
    const struct replica_wait *wait = context;
    wait->confirmed(wait->context, reply && !sim_trouble(5));
}

/* Any command will do for the round trip. The one that has just been answered may have come on a
 * connection other than that for commands. */
void shards_await_replicas(struct shards *shards,
                           void (*confirmed)(void *context, bool is_replicated), void *context)
{
    struct replica_wait *wait = sim_allocate(sizeof *wait);
    struct redis_command command = {0};
    *wait = (struct replica_wait){confirmed, context};
    redis_command_add(&command, "TIME");
    bool is_sent = send_on(shards, LINK_COMMANDS, &command, on_replicas, wait) ||
                   send_on(shards, LINK_BULK, &command, on_replicas, wait);
    SIM_CHECK("the simulation is sound", is_sent, "Replicas are awaited without a reply.");
    redis_command_free(&command);
}

uint64_t shards_session(const struct shards *shards, unsigned partition)
{
    (void)partition;
    const struct link *link = shards->links[LINK_SUBSCRIPTIONS];
    return link ? link->session : 0;
}

void shards_push(struct shards *shards, unsigned partition, const struct redis_command *command)
{
    (void)partition;
    send_on(shards, LINK_SUBSCRIPTIONS, command, NULL, NULL);
}
