/* What every part of the simulation shares: one seed's clock, choices, trace and memory. */
#pragma once

#include "base/json/json.h"
#include "base/list.h"
#include "base/memory.h"
#include "base/table.h"
#include "base/text.h"
#include "scenario.h"

#define SIM_THREAD_ID "thread" /* of the one that clients use */
#define SIM_START_MS INT64_C(1800000000000)
#define SIM_DELAY_MS_MAX 2000
#define SIM_READABLE "every record that was stored can be read back"

/* Declares wrap_NAME, which the product then calls in place of NAME, and real_NAME. CMakeLists.txt
 * finds these lines, and tells the linker. */
#define SIM_WRAP(name)                                                                             \
    __typeof__(name) wrap_##name __asm__("__wrap_" #name), real_##name __asm__("__real_" #name)

/* Ends the program with the trace, the seed and the invariant's name, unless `holds`. */
#define SIM_CHECK(invariant, holds, ...) ((holds) ? (void)0 : sim_fail(invariant, __VA_ARGS__))

struct sim {
    const struct scenario *scenario;
    uint64_t seed;
    int64_t now_ms;
    size_t trouble_percent; /* scales every chance of trouble */
    bool calm;              /* faults have stopped, and agents ask for nothing more */
    struct buffer trace;
    size_t latency_ms; /* the most that a message usually takes */
};

extern struct sim sim;

void sim_begin(const struct scenario *scenario, uint64_t seed);
void sim_end(void);

/* A seed replays only if no two of these are arguments of one call, whose order C leaves open. */
size_t sim_below(size_t bound);
bool sim_chance(size_t percent);
bool sim_trouble(size_t percent);        /* never while it is calm */
void *sim_pick(const struct list *list); /* NULL if it is empty */

/* Up to `usual_ms`, but much longer now and then while there is trouble. */
int64_t sim_delay_ms(size_t usual_ms);

void sim_trace(const char *format, ...) __attribute__((format(printf, 1, 2)));
_Noreturn void sim_fail(const char *invariant, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Counts a situation across seeds, to show that a range has reached it. */
void sim_count(const char *situation);
size_t sim_total(const char *situation);
void sim_print_totals(void);
void sim_forget_totals(void);

/* What these return lasts until the seed ends. sim_keep() takes `json` over. */
void *sim_allocate(size_t size);
const char *sim_format(const char *format, ...) __attribute__((format(printf, 1, 2)));
const char *sim_name(const char *prefix); /* one that this seed has not used */
const char *sim_print(const cJSON *json);
cJSON *sim_keep(cJSON *json);

/* Parses JSON that is written with ' for ". The caller frees it. */
cJSON *sim_json(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Whether the member is this string. */
bool sim_is(const cJSON *object, const char *key, const char *text);
