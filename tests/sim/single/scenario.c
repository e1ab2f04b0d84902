/* One thread, which may pass between a model, one with tasks and an upstream agent. */
#include "agents.h"
#include "base/limits.h"
#include "checks.h"

static void configure(void)
{
    struct agent *desk = agents_add_model("desk");
    if (sim_chance(50))
        desk->compaction = (struct agent_compaction){40, .kept_turns = 1};
    agents_add_clerk("clerk");
    agents_add_upstream("remote");
    agents_favour(sim_pick(agents_list()));
    limits.queued_signals = sim_chance(25) ? 2 : 100;
}

static const struct check *const checks[] = {&check_signals,
                                             &check_messages,
                                             &check_answers,
                                             &check_calls,
                                             &check_attempts,
                                             &check_tasks,
                                             NULL};

static const char *const situations[] = {
    "gateway.history_added",
    "gateway.head_moved",
    "gateway.rewound",
    "gateway.message_removed",
    "gateway.state_replaced",
    "gateway.turn_resumed",
    "gateway.model_failed",
    "gateway.call_failed",
    "gateway.interrupt_answered",
    "gateway.announcement_failed",
    "gateway.thread_described",
    "gateway.turn_steered",
    "gateway.turn_closing",
    "gateway.answer_accepted",
    "gateway.answer_rejected",
    "gateway.task_failed",
    "close finished",
    "compact finished",
    "guard finished",
    "list finished",
    "stop finished",
    "answer lost to an earlier one",
    "approval expired",
    "approved tool started",
    "batch fenced",
    "batch repeated",
    "branch came back",
    "client result taken",
    "cursor past the mirror",
    "delta past the mirror",
    "lease taken over",
    "request repeated after acceptance",
    "run converged",
    "run resumed to its end",
    "stale holder heard an attempt",
    "stop accepted",
    "tool started again",
    "archive failed",
    "command outlived its connection",
    "fault while archiving",
    "fault while sealing",
    "holder began at a checkpoint",
    "journal read from the archive",
    "node drained",
    "prompt made without the first messages",
    "reader began at a checkpoint",
    "resumed after a checkpoint",
    "run converged on a cut snapshot",
    NULL,
};

const struct scenario single_scenario = {"single", configure, 1, checks, 300, situations};
