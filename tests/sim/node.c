#include "node.h"

#include "agents.h"
#include "holder.h"
#include "reader.h"
#include "sim.h"

enum {
    NODE_COUNT = 3,
    SKEW_MS_MAX = 400,
};

static struct node {
    struct list holders;
    int64_t skew_ms;
    int64_t stalled_until_ms;
    int64_t cut_off_until_ms;
} nodes[NODE_COUNT];

void node_begin(void)
{
    for (size_t index = 0; index < NODE_COUNT; index++)
        nodes[index] = (struct node){.skew_ms = (int64_t)sim_below(SKEW_MS_MAX)};
}

static void drop(struct node *node, struct holder *holder)
{
    list_remove(&node->holders, holder);
    holder_free(holder);
}

void node_end(void)
{
    for (struct node *node = nodes; node < nodes + NODE_COUNT; node++) {
        while (node->holders.count)
            drop(node, list_last(&node->holders));
        list_free(&node->holders);
    }
}

bool node_any_holds(void)
{
    for (size_t index = 0; index < NODE_COUNT; index++) {
        if (nodes[index].holders.count)
            return true;
    }
    return false;
}

static struct holder *find_holder(const struct node *node, const struct store *store)
{
    LIST_EACH (struct holder, holder, &node->holders) {
        if (holder->store == store)
            return holder;
    }
    return NULL;
}

static bool is_connected(const struct node *node)
{
    return node->stalled_until_ms <= sim.now_ms && node->cut_off_until_ms <= sim.now_ms;
}

static bool with_a_holder(bool (*step)(struct node *node, struct holder *holder))
{
    size_t first = sim_below(NODE_COUNT);
    for (size_t index = 0; index < NODE_COUNT; index++) {
        struct node *node = &nodes[(first + index) % NODE_COUNT];
        size_t count = node->stalled_until_ms <= sim.now_ms ? node->holders.count : 0;
        size_t start = count > 1 ? sim_below(count) : 0;
        for (size_t place = 0; place < count; place++) {
            if (step(node, node->holders.items[(start + place) % count]))
                return true;
        }
    }
    return false;
}

/* A node that is out of reach leaves the lease to one that claims it and is never heard again. */
static bool claim(struct node *node, struct store *store)
{
    struct holder *holder = holder_claim(store, node->skew_ms);
    if (holder && (!is_connected(node) || sim_trouble(2))) {
        sim_trace("%s never learns of its claim", holder->token);
        holder_free(holder);
    } else if (holder) {
        drop(node, find_holder(node, store));
        list_append(&node->holders, holder);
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

static void submit(struct delivery *delivery)
{
    struct store *store = delivery->store;
    sim_trace("%s is stored", delivery->ticket);
    list_append(&store->signals, delivery);
    if (claim(pick_connected(), store) || sim_trouble(10))
        return;
    for (size_t index = 0; index < NODE_COUNT; index++) {
        struct holder *holder = find_holder(&nodes[index], store);
        if (holder && store_is_held_by(store, holder->token))
            holder->woken = true;
    }
}

/* A node answers by itself a signal that brings nothing, unless its mirror is behind. */
bool node_receive(struct delivery *delivery, struct judgement *judgement)
{
    const struct verdict *verdict = &judgement->verdict;
    judge(judgement, &delivery->store->state, agents_list(), delivery->request->signal);
    if (verdict->kind == VERDICT_ACCEPTED || sim_trouble(20)) {
        submit(delivery);
        return false;
    }
    sim_trace("%s is judged unstored: %s %s", delivery->ticket, verdict_name(verdict->kind),
              verdict->refusal.code);
    reader_take_verdict(delivery, verdict);
    return true;
}

bool node_sweep(void)
{
    struct node *node = pick_connected();
    struct store *store = store_pick_due();
    return store && is_connected(node) && claim(node, store);
}

static bool work(struct node *node, struct holder *holder)
{
    (void)node;
    return holder_work(holder);
}

bool node_work(void)
{
    return with_a_holder(work);
}

static bool advance_attempt(struct node *node, struct holder *holder)
{
    (void)node;
    return holder_advance_attempt(holder);
}

bool node_advance_attempt(void)
{
    return with_a_holder(advance_attempt);
}

static bool deliver_commit(struct node *node, struct holder *holder)
{
    if (holder->wire != WIRE_COMMIT || !is_connected(node))
        return false;
    holder_deliver_commit(holder);
    return true;
}

bool node_deliver_commit(void)
{
    return with_a_holder(deliver_commit);
}

static bool deliver_reply(struct node *node, struct holder *holder)
{
    if (holder->wire != WIRE_REPLY || !is_connected(node))
        return false;
    if (!holder_take_reply(holder))
        drop(node, holder);
    return true;
}

bool node_deliver_reply(void)
{
    return with_a_holder(deliver_reply);
}

static bool lose_packet(struct node *node, struct holder *holder)
{
    (void)node;
    if (holder->wire == WIRE_IDLE)
        return false;
    sim_trace("%s loses its connection, and sends its batch again", holder->token);
    holder_send_commit(holder);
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

static bool crash(struct node *node, struct holder *holder)
{
    while ((holder = list_last(&node->holders))) {
        if (sim_chance(50))
            deliver_commit(node, holder);
        sim_trace("%s crashes", holder->token);
        drop(node, holder);
    }
    node->stalled_until_ms = choose_outage_end_ms();
    return true;
}

bool node_crash(void)
{
    return with_a_holder(crash);
}

static bool stall(struct node *node, struct holder *holder)
{
    sim_trace("%s stalls", holder->token);
    node->stalled_until_ms = choose_outage_end_ms();
    return true;
}

bool node_stall(void)
{
    return with_a_holder(stall);
}

static bool cut_off(struct node *node, struct holder *holder)
{
    sim_trace("%s is cut off from the store", holder->token);
    node->cut_off_until_ms = choose_outage_end_ms();
    return true;
}

bool node_cut_off(void)
{
    return with_a_holder(cut_off);
}

static bool drain(struct node *node, struct holder *holder)
{
    (void)node;
    holder_leave(holder);
    return true;
}

bool node_drain(void)
{
    return with_a_holder(drain);
}
