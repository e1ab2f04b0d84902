#include "schedule.h"

#include "agents.h"
#include "check.h"
#include "client.h"
#include "mirror.h"
#include "node.h"
#include "reader.h"
#include "requests.h"
#include "signal_sender.h"
#include "store.h"

enum {
    STORM_STEPS_MIN = 40,
    STORM_STEPS_SPREAD = 260,
    CALM_STEPS_MAX = 5000, /* for each thread */
    CALM_TICK_MS = 250,
    CLOSING_ROUNDS_MAX = 8,
};

static bool pass_time(void)
{
    sim.now_ms += (int64_t)sim_below(sim_chance(15) ? 4000 : 300);
    return true;
}

/* Each returns false if there was nothing for it to do. */
static const struct action {
    bool (*perform)(void);
    size_t weight;
    bool disturbs; /* it stops with the storm */
} actions[] = {
    {node_work, 40, false},
    {node_deliver_commit, 40, false},
    {node_deliver_reply, 40, false},
    {node_advance_attempt, 40, false},
    {node_sweep, 30, false},
    {client_deliver_request, 30, false},
    {signal_sender_deliver, 30, false},
    {mirror_advance, 60, false},
    {pass_time, 6, true},
    {client_send_request, 8, true},
    {client_repeat_request, 2, true},
    {signal_sender_repeat, 3, true},
    {client_disconnect, 1, true},
    {node_lose_packet, 3, true},
    {node_crash, 1, true},
    {node_stall, 1, true},
    {node_cut_off, 1, true},
    {node_drain, 1, true},
};

/* Each seed has its own mix, since a rare order of steps is likely only where others are rare. */
static size_t choose_weights(size_t weights[], size_t pace)
{
    size_t total = 0;
    for (size_t index = 0; index < COUNT_OF(actions); index++) {
        bool optional = actions[index].weight < 5;
        size_t factor = optional && sim_chance(40) ? 0 : 1 + sim_below(3);
        total += weights[index] =
            actions[index].weight * factor * (actions[index].disturbs ? 1 : pace);
    }
    return total;
}

static void storm(void)
{
    size_t weights[COUNT_OF(actions)];
    size_t pace = 1 + sim_below(sim.scenario->pace_max);
    size_t total = choose_weights(weights, pace);
    for (size_t steps = pace * (STORM_STEPS_MIN + sim_below(STORM_STEPS_SPREAD)); steps > 0;) {
        size_t index = 0;
        for (size_t draw = sim_below(total); draw >= weights[index]; index++)
            draw -= weights[index];
        if (actions[index].perform() && actions[index].perform != mirror_advance) {
            sim_count("steps");
            steps--;
        }
    }
}

static bool make_progress(void)
{
    size_t first = sim_below(COUNT_OF(actions));
    for (size_t index = 0; index < COUNT_OF(actions); index++) {
        const struct action *action = &actions[(first + index) % COUNT_OF(actions)];
        if (!action->disturbs && action->perform())
            return true;
    }
    return false;
}

static void settle(void)
{
    for (size_t steps = 0;; steps++) {
        SIM_CHECK(CHECK_REST, steps < CALM_STEPS_MAX * store_list()->count,
                  "The work goes on and on.");
        if (make_progress())
            sim_count("steps");
        else if (node_any_holds() || store_any_is_due_ever())
            sim.now_ms += CALM_TICK_MS;
        else
            break;
    }
    reader_check_rest();
    client_check_rest();
}

void schedule_run(void)
{
    agents_begin();
    sim.scenario->configure();
    node_begin();
    client_begin();
    requests_begin();

    storm();
    sim.calm = true;
    sim_trace("faults stop");
    settle();
    for (size_t round = 0; state_turn_status(reader_state()) == TURN_OPEN; round++) {
        SIM_CHECK(CHECK_REST, round < CLOSING_ROUNDS_MAX, "No answer ends the thread's wait.");
        client_answer_everything();
        settle();
    }
    client_reconnect_all();
    settle();

    client_end();
    requests_end();
    node_end();
    signal_sender_end();
    store_end();
    reader_end();
    agents_end();
}
