#include "schedule.h"

#include "agents.h"
#include "auditor.h"
#include "base/limits.h"
#include "check.h"
#include "client.h"
#include "fleet.h"
#include "follower.h"
#include "sender.h"
#include "world/bucket.h"
#include "world/network.h"
#include "world/redis_server.h"

enum {
    STORM_ACTIONS_MIN = 8,
    STORM_ACTIONS_SPREAD = 50,
    STEPS_PER_PACE = 30,
    LULL_MS_MAX = 4000,
    CALM_MS_MAX = 300000,
    CALM_STEPS_MAX = 200000,
    CLOSING_ROUNDS_MAX = 8,
};

static void take_steps(size_t count)
{
    while (count-- > 0)
        loop_step();
}

static void wait_for(int64_t duration_ms)
{
    int64_t until_ms = sim.now_ms + duration_ms;
    for (size_t steps = 0; sim.now_ms < until_ms; steps++) {
        SIM_CHECK(CHECK_REST, steps < CALM_STEPS_MAX, "A node spins.");
        loop_step();
    }
}

static bool pass_time(void)
{
    wait_for((int64_t)sim_below(sim_chance(30) ? LULL_MS_MAX : 300));
    return true;
}

/* Only a thread that is left alone gets a checkpoint. */
static bool let_work_end(void)
{
    for (int64_t until_ms = sim.now_ms + LULL_MS_MAX;
         holding_list()->count && sim.now_ms < until_ms;)
        wait_for(1);
    return true;
}

static bool forget_scripts(void)
{
    redis_server_forget_scripts();
    return true;
}

/* Each returns false if there was nothing for it to do. */
static const struct action {
    bool (*perform)(void);
    size_t weight;
} actions[] = {
    {pass_time, 6},
    {let_work_end, 8},
    {client_send_request, 24},
    {client_send_answers, 60},
    {client_stop_members, 15},
    {client_repeat_request, 5},
    {sender_repeat, 4},
    {client_disconnect, 2},
    {auditor_resume, 4},
    {auditor_read_journal, 2},
    {forget_scripts, 1},
    {fleet_lose_packet, 4},
    {fleet_crash, 1},
    {fleet_stall, 1},
    {fleet_cut_off, 1},
    {fleet_drain, 1},
};

/* Each seed has its own mix, since a rare order of steps is likely only where others are rare. */
static size_t choose_weights(size_t weights[])
{
    size_t total = 0;
    for (size_t index = 0; index < COUNT_OF(actions); index++) {
        bool optional = actions[index].weight < 5;
        size_t factor = optional && sim_chance(40) ? 0 : 1 + sim_below(3);
        total += weights[index] = actions[index].weight * factor;
    }
    return total;
}

static void storm(void)
{
    size_t weights[COUNT_OF(actions)];
    size_t pace = 1 + sim_below(sim.scenario->pace_max);
    size_t total = choose_weights(weights);
    for (size_t count = STORM_ACTIONS_MIN + sim_below(STORM_ACTIONS_SPREAD); count > 0;) {
        size_t index = 0;
        for (size_t draw = sim_below(total); draw >= weights[index]; index++)
            draw -= weights[index];
        if (!actions[index].perform())
            continue;
        take_steps(sim_below(pace * STEPS_PER_PACE));
        count--;
    }
}

static const char *find_unrest(void)
{
    if (holding_list()->count)
        return "A thread is held";
    if (!fleet_is_sound() || !bucket_is_idle())
        return "A fault lasts";
    if (!follower_all_are_current() || !auditor_is_idle())
        return "A reader waits";
    return redis_server_has_deadlines() ? "A thread is due" : NULL;
}

/* A request that was left may still have a signal to store, so the rest must last a little. */
static void settle(void)
{
    int64_t until_ms = sim.now_ms + CALM_MS_MAX;
    for (int quiet_count = 0; quiet_count < 2;) {
        wait_for(250);
        const char *unrest = find_unrest();
        SIM_CHECK(CHECK_REST, !unrest || sim.now_ms < until_ms, "%s for ever.", unrest);
        quiet_count = unrest ? 0 : quiet_count + 1;
    }
    ledger_check_rest();
    client_check_rest();
}

static void calm(void)
{
    sim.calm = true;
    sim_trace("faults stop");
    /* What was delayed arrives. */
    wait_for(SIM_DELAY_MS_MAX);
    settle();
    /* By now the ids that they have are sealed, or in the archive. */
    for (size_t count = sim_below(4); count > 0; count--)
        client_repeat_request();
    settle();
    for (size_t round = 0; state_turn_status(ledger_state()) == TURN_OPEN; round++) {
        SIM_CHECK(CHECK_REST, round < CLOSING_ROUNDS_MAX, "No answer ends the thread's wait.");
        client_connect_afresh();
        settle();
        client_answer_everything();
        settle();
    }
    client_reconnect_all();
    auditor_read_everything();
    settle();
}

static void on_node_stopping(const struct process *process)
{
    follower_fail_all(process);
    auditor_leave_node(process);
}

void schedule_run(void)
{
    redis_server_begin(
        (struct redis_server_listener){network_publish, ledger_take_addition, ledger_take_removal});
    network_begin();
    attempt_begin();
    agents_begin();
    sim.scenario->configure();
    fleet_begin(on_node_stopping);
    client_begin();
    requests_begin();

    /* In most seeds the nodes have been up for long enough to take leases over. */
    wait_for(sim_chance(80) ? 500 + limits.lease_ms : 500);
    storm();
    calm();

    client_end();
    auditor_end();
    fleet_end();
    while (loop_step())
        continue;
    network_end();
    bucket_end();
    sender_end();
    ledger_end();
    requests_end();
    agents_end();
}
