/* Runs real nodes, with all that surrounds them made up (world/). A scenario (single/, family/) has
 * the agents and the checks, and a seed decides everything else.
 *
 * schedule.c picks each request and fault. Clients (client.c, requests.c) and other readers
 * (auditor.c) reach a node (fleet.c) through follower.c, and its holders call models and tools
 * (attempt.h). ledger.c notes all that Redis is given, and passes it to the checks (check.h). What
 * holders (holding.c) and readers make of a thread is compared with the fold of the whole ledger.
 *
 * A new signal is a row in requests.c, a new fault one in schedule.c, and a new invariant one in a
 * scenario.c. */
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "schedule.h"
#include "sim.h"

enum {
    REPLAY_INTERVAL = 100
};

static const struct scenario *const scenarios[] = {&single_scenario, &family_scenario};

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

/* Noting who allocates is a third of the time. ASAN_OPTIONS=malloc_context_size=20 does so. */
const char *__asan_default_options(void)
{
    return "abort_on_error=1:malloc_context_size=0";
}

const char *__ubsan_default_options(void)
{
    return "abort_on_error=1";
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl*,readability-identifier-naming) */

static void run(const struct scenario *scenario, uint64_t seed)
{
    snprintf(abort_line, sizeof abort_line, "%s seed %" PRIu64 " aborts\n", scenario->name, seed);
    sim_begin(scenario, seed);
    schedule_run();
    sim_end();
}

static void check_replay(uint64_t seed)
{
    char *first = buffer_take(&sim.trace);
    run(sim.scenario, seed);
    SIM_CHECK("a seed replays", text_equal(first, sim.trace.data), "The first trace was:\n%s",
              first);
    free(first);
}

static bool check_coverage(const struct scenario *scenario)
{
    bool covered = true;
    for (const char *const *situation = scenario->situations; *situation; situation++) {
        if (sim_total(*situation))
            continue;
        fprintf(stderr, "no %s seed reached \"%s\"\n", scenario->name, *situation);
        covered = false;
    }
    return covered;
}

static bool run_range(const struct scenario *scenario, uint64_t first, uint64_t last)
{
    sim_forget_totals();
    for (uint64_t seed = first; seed <= last; seed++) {
        run(scenario, seed);
        if (seed % REPLAY_INTERVAL == 0)
            check_replay(seed);
    }
    if (first == last)
        fputs(buffer_string(&sim.trace), stdout);
    else
        sim_print_totals();
    printf("%s seeds %" PRIu64 " to %" PRIu64 " keep every invariant\n", scenario->name, first,
           last);
    fflush(stdout);
    return last - first + 1 < scenario->seeds_for_coverage || check_coverage(scenario);
}

static bool parse_seed(const char *text, uint64_t *seed)
{
    size_t digits = strspn(text, "0123456789");
    *seed = strtoull(text, NULL, 10);
    return digits > 0 && digits < 19 && !text[digits];
}

int main(int count, char **arguments)
{
    const struct scenario *only = NULL;
    for (size_t index = 0; count > 1 && index < COUNT_OF(scenarios); index++)
        only = text_equal(arguments[1], scenarios[index]->name) ? scenarios[index] : only;
    int start = only ? 2 : 1;
    uint64_t first;
    uint64_t last;
    if (count <= start || count > start + 2 || !parse_seed(arguments[start], &first) ||
        !parse_seed(arguments[count - 1], &last) || last < first) {
        fputs("usage: simulate [single|family] FIRST_SEED LAST_SEED\n"
              "       simulate [single|family] SEED_TO_TRACE\n",
              stderr);
        return 2;
    }
    json_initialize();
    signal(SIGABRT, on_abort);
    bool covered = true;
    for (size_t index = 0; index < COUNT_OF(scenarios); index++) {
        if (!only || only == scenarios[index])
            covered &= run_range(scenarios[index], first, last);
    }
    signal(SIGABRT, SIG_DFL);
    return covered ? EXIT_SUCCESS : EXIT_FAILURE;
}
