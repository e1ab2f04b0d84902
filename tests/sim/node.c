#include "node.h"

#include "holder.h"
#include "sim.h"

enum {
    NODE_COUNT = 3,
    SKEW_MS_MAX = 400,
};

static struct node {
    struct holder *holder; /* may be NULL */
    int64_t skew_ms;
    int64_t stalled_until_ms;
    int64_t cut_off_until_ms;
} nodes[NODE_COUNT];

void node_begin(void)
{
    for (size_t index = 0; index < NODE_COUNT; index++)
        nodes[index] = (struct node){.skew_ms = (int64_t)sim_below(SKEW_MS_MAX)};
}

static void replace_holder(struct node *node, struct holder *holder)
{
    holder_free(node->holder);
    node->holder = holder;
}

void node_end(void)
{
    for (size_t index = 0; index < NODE_COUNT; index++)
        replace_holder(&nodes[index], NULL);
}

bool node_any_holds(void)
{
    for (size_t index = 0; index < NODE_COUNT; index++) {
        if (nodes[index].holder)
            return true;
    }
    return false;
}

static bool is_connected(const struct node *node)
{
    return node->stalled_until_ms <= sim.now_ms && node->cut_off_until_ms <= sim.now_ms;
}

static bool with_a_holder(bool (*step)(struct node *node))
{
    size_t first = sim_below(NODE_COUNT);
    for (size_t index = 0; index < NODE_COUNT; index++) {
        struct node *node = &nodes[(first + index) % NODE_COUNT];
        if (node->holder && node->stalled_until_ms <= sim.now_ms && step(node))
            return true;
    }
    return false;
}

/* A node that is out of reach leaves the lease to one that claims it and is never heard again. */
static bool claim(struct node *node)
{
    struct holder *holder = holder_claim(node->skew_ms);
    if (holder && (!is_connected(node) || sim_trouble(2))) {
        sim_trace("%s never learns of its claim", holder->token);
        holder_free(holder);
    } else if (holder) {
        replace_holder(node, holder);
    }
    return holder != NULL;
}

static struct node *pick_connected(void)
{
    size_t first = sim_below(NODE_COUNT);
    for (size_t index = 0; index < NODE_COUNT; index++) {
        if (is_connected(&nodes[(first + index) % NODE_COUNT]))
            return &nodes[(first + index) % NODE_COUNT];
    }
    return &nodes[first];
}

void node_submit(struct delivery *delivery)
{
    store_add_signal(delivery);
    if (claim(pick_connected()) || sim_trouble(10))
        return;
    for (size_t index = 0; index < NODE_COUNT; index++) {
        if (nodes[index].holder && store_is_held_by(nodes[index].holder->token))
            nodes[index].holder->woken = true;
    }
}

bool node_sweep(void)
{
    struct node *node = pick_connected();
    return store_is_due() && is_connected(node) && claim(node);
}

static bool work(struct node *node)
{
    return holder_work(node->holder);
}

bool node_work(void)
{
    return with_a_holder(work);
}

static bool advance_attempt(struct node *node)
{
    return holder_advance_attempt(node->holder);
}

bool node_advance_attempt(void)
{
    return with_a_holder(advance_attempt);
}

static bool deliver_commit(struct node *node)
{
    if (node->holder->wire != WIRE_COMMIT || !is_connected(node))
        return false;
    holder_deliver_commit(node->holder);
    return true;
}

bool node_deliver_commit(void)
{
    return with_a_holder(deliver_commit);
}

static bool deliver_reply(struct node *node)
{
    if (node->holder->wire != WIRE_REPLY || !is_connected(node))
        return false;
    if (!holder_take_reply(node->holder))
        replace_holder(node, NULL);
    return true;
}

bool node_deliver_reply(void)
{
    return with_a_holder(deliver_reply);
}

static bool lose_packet(struct node *node)
{
    if (node->holder->wire == WIRE_IDLE)
        return false;
    sim_trace("%s loses its connection, and sends its batch again", node->holder->token);
    holder_send_commit(node->holder);
    return true;
}

bool node_lose_packet(void)
{
    return with_a_holder(lose_packet);
}

/* Half of the outages last past the lease before anything else happens, to spend few steps idle. */
static int64_t choose_outage_end_ms(void)
{
    if (sim_chance(50))
        sim.now_ms += STORE_LEASE_MS;
    return sim.now_ms + (int64_t)sim_below(STORE_LEASE_MS);
}

static bool crash(struct node *node)
{
    if (sim_chance(50))
        deliver_commit(node);
    sim_trace("%s crashes", node->holder->token);
    replace_holder(node, NULL);
    node->stalled_until_ms = choose_outage_end_ms();
    return true;
}

bool node_crash(void)
{
    return with_a_holder(crash);
}

static bool stall(struct node *node)
{
    sim_trace("%s stalls", node->holder->token);
    node->stalled_until_ms = choose_outage_end_ms();
    return true;
}

bool node_stall(void)
{
    return with_a_holder(stall);
}

static bool cut_off(struct node *node)
{
    sim_trace("%s is cut off from the store", node->holder->token);
    node->cut_off_until_ms = choose_outage_end_ms();
    return true;
}

bool node_cut_off(void)
{
    return with_a_holder(cut_off);
}

static bool drain(struct node *node)
{
    holder_leave(node->holder);
    return true;
}

bool node_drain(void)
{
    return with_a_holder(drain);
}
