/* Runs one thread per seed through the real core, with all that surrounds it made up.
 *
 * schedule.c picks each step. Clients (client.c, requests.c) send signals to the store (store.c),
 * nodes (node.c) hold the thread and perform its attempts (attempt.h), and reader.c follows what
 * was stored and gives it to the checks (check.h).
 *
 * A new kind of agent is a performer and a row in agents.c. A new signal is a row in requests.c, a
 * new fault one in schedule.c, and a new invariant one in reader.c. */
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/record.h"
#include "schedule.h"
#include "sim.h"

enum {
    REPLAY_INTERVAL = 100,
    SEEDS_FOR_COVERAGE = 1000,
};

/* Checks pass for nothing if the simulation no longer gets to what they are about. */
static const char *const required_situations[] = {
    RECORD_HISTORY_ADDED,
    RECORD_REWOUND,
    RECORD_MESSAGE_REMOVED,
    RECORD_STATE_REPLACED,
    RECORD_TURN_RESUMED,
    RECORD_MODEL_FAILED,
    RECORD_CALL_FAILED,
    RECORD_INTERRUPT_ANSWERED,
    RECORD_ANNOUNCEMENT_FAILED,
    RECORD_THREAD_DESCRIBED,
    RECORD_TURN_STEERED,
    RECORD_TURN_CLOSING,
    RECORD_ANSWER_ACCEPTED,
    RECORD_ANSWER_REJECTED,
    RECORD_TASK_FAILED,
    "close finished",
    "compact finished",
    "guard finished",
    "list finished",
    "answer lost to an earlier one",
    "approval expired",
    "approved tool started",
    "batch fenced",
    "batch repeated",
    "client result taken",
    "lease taken over",
    "request repeated after acceptance",
    "run converged",
    "stale holder heard an attempt",
    "stop accepted",
    "tool started again",
};

static char abort_line[64];

/* A failed assertion or a sanitizer has said what happened, but not in which seed. */
static void on_abort(int number)
{
    (void)number;
    bool written = write(STDERR_FILENO, sim.trace.data, sim.trace.length) >= 0 &&
                   write(STDERR_FILENO, abort_line, strlen(abort_line)) >= 0;
    _Exit(written ? EXIT_FAILURE : EXIT_FAILURE + 1);
}

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl*,readability-identifier-naming) */
const char *__asan_default_options(void);
const char *__ubsan_default_options(void);

const char *__asan_default_options(void)
{
    return "abort_on_error=1";
}

const char *__ubsan_default_options(void)
{
    return "abort_on_error=1";
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl*,readability-identifier-naming) */

static void run(uint64_t seed)
{
    snprintf(abort_line, sizeof abort_line, "seed %" PRIu64 " aborts\n", seed);
    sim_begin(seed);
    schedule_run();
    sim_end();
}

static void check_replay(uint64_t seed)
{
    char *first = buffer_take(&sim.trace);
    run(seed);
    SIM_CHECK("a seed replays", text_equal(first, sim.trace.data), "The first trace was:\n%s",
              first);
    free(first);
}

static bool check_coverage(void)
{
    bool covered = true;
    for (size_t index = 0; index < COUNT_OF(required_situations); index++) {
        if (sim_total(required_situations[index]))
            continue;
        fprintf(stderr, "no seed reached \"%s\"\n", required_situations[index]);
        covered = false;
    }
    return covered;
}

static bool parse_seed(const char *text, uint64_t *seed)
{
    size_t digits = strspn(text, "0123456789");
    *seed = strtoull(text, NULL, 10);
    return digits > 0 && digits < 19 && !text[digits];
}

int main(int count, char **arguments)
{
    uint64_t first;
    uint64_t last;
    if (count < 2 || count > 3 || !parse_seed(arguments[1], &first) ||
        !parse_seed(arguments[count - 1], &last) || last < first) {
        fputs("usage: simulate FIRST_SEED LAST_SEED\n       simulate SEED_TO_TRACE\n", stderr);
        return 2;
    }
    json_initialize();
    signal(SIGABRT, on_abort);
    for (uint64_t seed = first; seed <= last; seed++) {
        run(seed);
        if (seed % REPLAY_INTERVAL == 0)
            check_replay(seed);
    }
    signal(SIGABRT, SIG_DFL);

    if (count == 2)
        fputs(buffer_string(&sim.trace), stdout);
    else
        sim_print_totals();
    printf("seeds %" PRIu64 " to %" PRIu64 " keep every invariant\n", first, last);
    return last - first + 1 < SEEDS_FOR_COVERAGE || check_coverage() ? EXIT_SUCCESS : EXIT_FAILURE;
}
