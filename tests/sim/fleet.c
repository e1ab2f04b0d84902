#include "fleet.h"

#include "agents.h"
#include "attempt.h"
#include "base/limits.h"
#include "node/internal.h"
#include "sim.h"
#include "world/network.h"

enum {
    NODE_COUNT = 3,
    SKEW_MS_MAX = 400,
    CALL_WAIT_STEPS_MAX = 60,
    DAY_MS = 86400000,
};

static struct machine {
    struct process process;
    struct node *node; /* NULL while it is down */
    bool is_draining;
} machines[NODE_COUNT];

static struct node_settings settings;
static void (*on_stopping)(const struct process *process);
static size_t upkeep_fault_percent;
static bool has_ended;

static void on_ready(void *context)
{
    sim_trace("%s is ready", ((const struct process *)context)->name);
}

static void start(void *context)
{
    struct machine *machine = context;
    settings.context = machine;
    if (!has_ended)
        machine->node = node_start(&machine->process.loop, &settings);
}

static void choose_settings(void)
{
    static const struct redis_address address = {.label = "the simulation"};
    static const struct processor_settings processors;
    static const struct archive_settings archive;
    settings = (struct node_settings){&address, .agents = agents_list(), .processors = &processors,
                                      .ready = on_ready};
    settings.webhook = agents_have_webhook() ? &attempt_webhook : NULL;
    settings.events_retention_ms = sim_chance(30) ? 1 + (int64_t)sim_below(3000) : DAY_MS;
    settings.archive = sim_chance(60) ? &archive : NULL;
    settings.archive_after_ms = 1 + (int64_t)sim_below(1500);
    if (sim_chance(90))
        limits.segment_bytes = sim_chance(75) ? 1 : (int64_t)sim_below(8000);
    if (sim_chance(25))
        limits.snapshot_bytes = 300 + (int64_t)sim_below(1500);
    if (sim_chance(10))
        limits.model_calls = 1;
    upkeep_fault_percent = sim_chance(50) ? 8 : 0;
}

void fleet_begin(void (*stopping)(const struct process *process))
{
    static const char *const names[NODE_COUNT] = {"node A", "node B", "node C"};
    on_stopping = stopping;
    has_ended = false;
    choose_settings();
    for (size_t index = 0; index < NODE_COUNT; index++) {
        struct machine *machine = &machines[index];
        *machine = (struct machine){
            .process = {.name = names[index], .skew_ms = (int64_t)sim_below(SKEW_MS_MAX)}};
        loop_after(&machine->process, (int64_t)sim_below(500), start, machine);
    }
}

static struct shards *shards_of(const struct machine *machine)
{
    return store_shards(machine->node->store);
}

/* With nothing getting out, a stop is a kill that leaves no memory behind. */
static void stop(struct machine *machine)
{
    network_unplug(shards_of(machine));
    on_stopping(&machine->process);
    node_stop(machine->node);
    machine->node = NULL;
    machine->is_draining = false;
}

void fleet_end(void)
{
    has_ended = true;
    for (struct machine *machine = machines; machine < machines + NODE_COUNT; machine++)
        stop(machine);
}

struct process *fleet_pick(void)
{
    return &machines[sim_below(NODE_COUNT)].process;
}

struct node *fleet_node(const struct process *process, const char *thread_id)
{
    struct node *node = ((const struct machine *)process)->node;
    return node && node_is_ready(node, thread_id) ? node : NULL;
}

bool fleet_is_sound(void)
{
    for (const struct machine *machine = machines; machine < machines + NODE_COUNT; machine++) {
        if (!fleet_node(&machine->process, SIM_THREAD_ID) || machine->is_draining ||
            machine->process.stalled_until_ms > sim.now_ms)
            return false;
    }
    return network_is_sound();
}

static int64_t choose_outage_ms(void)
{
    return (int64_t)sim_below((size_t)limits.lease_ms) + (int64_t)sim_below(3) * limits.lease_ms;
}

static void lose_packet(struct machine *machine)
{
    network_break_one(shards_of(machine));
}

static void restart(struct machine *machine)
{
    stop(machine);
    loop_after(&machine->process, choose_outage_ms(), start, machine);
}

static void crash(struct machine *machine)
{
    sim_trace("%s crashes", machine->process.name);
    restart(machine);
}

static void stall(struct machine *machine)
{
    sim_trace("%s stalls", machine->process.name);
    machine->process.stalled_until_ms = sim.now_ms + choose_outage_ms();
}

static void cut_off(struct machine *machine)
{
    sim_trace("%s is cut off from Redis", machine->process.name);
    network_cut_off(shards_of(machine), choose_outage_ms());
}

static void on_drained(void *context)
{
    struct machine *machine = context;
    sim_trace("%s has drained", machine->process.name);
    sim_count("node drained");
    restart(machine);
}

static void on_drain_ordered(void *context)
{
    struct machine *machine = context;
    if (!machine->node)
        return;
    sim_trace("%s drains", machine->process.name);
    machine->is_draining = true;
    node_drain(machine->node, sim_chance(40) ? 0 : (int64_t)sim_below(2000), on_drained, machine);
}

static void drain(struct machine *machine)
{
    loop_after(&machine->process, 0, on_drain_ordered, machine);
}

/* Calls are short, so a fault waits a little for one. */
static const struct holding *pick_calling(void)
{
    for (size_t steps = 0; steps < CALL_WAIT_STEPS_MAX; steps++) {
        const struct holding *holding = sim_pick(holding_list());
        if (holding && holding->call_count)
            return holding;
        loop_step();
    }
    return NULL;
}

static bool strike(void (*fault)(struct machine *machine))
{
    const struct holding *holding = sim_chance(50) ? pick_calling() : NULL;
    if (!holding && sim_chance(80))
        holding = sim_pick(holding_list());
    struct machine *machine = (struct machine *)(holding ? holding->process : fleet_pick());
    bool is_up = machine->node != NULL;
    if (is_up)
        fault(machine);
    return is_up;
}

bool fleet_lose_packet(void)
{
    return strike(lose_packet);
}

bool fleet_crash(void)
{
    return strike(crash);
}

bool fleet_stall(void)
{
    return strike(stall);
}

bool fleet_cut_off(void)
{
    return strike(cut_off);
}

bool fleet_drain(void)
{
    return strike(drain);
}

static void strike_upkeep(void *context)
{
    static void (*const faults[])(struct machine * machine) = {crash, crash,   stall,
                                                               stall, cut_off, lose_packet};
    struct machine *machine = context;
    if (machine->node && !sim.calm)
        faults[sim_below(COUNT_OF(faults))](machine);
}

/* Sealing and archiving are over too soon for faults that come at any time to hit each step. */
SIM_WRAP(store_begin);

struct store_request *wrap_store_begin(struct store *store, enum script script,
                                       const char *thread_id, const char *token)
{
    bool archives = script == SCRIPT_ARCHIVE;
    struct process *process = loop_process_of(store_loop(store));
    if (script != SCRIPT_PUT)
        sim_trace("%s %s %s", process->name, archives ? "archives" : "seals", thread_id);
    if (sim_trouble(upkeep_fault_percent * (archives ? 3 : 1))) {
        sim_count(archives ? "fault while archiving" : "fault while sealing");
        loop_after(NULL, (int64_t)sim_below(sim.latency_ms * (archives ? 25 : 2)), strike_upkeep,
                   process);
    }
    return real_store_begin(store, script, thread_id, token);
}
