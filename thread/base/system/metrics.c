#include "base/system/metrics.h"

#include <assert.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/memory.h"

enum {
    LABELS_MAX = 48,
    LABEL_BYTES = 48,
};

static const double bounds[] = {0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1,
                                0.25,   0.5,   1,      2.5,   5,    10,    30,   60};

static const struct description {
    const char *name;
    const char *type;
    const char *label;
    const char *help;
} descriptions[METRIC_COUNT] = {
    [METRIC_REQUESTS] = {"requests_total", "counter", "status", "HTTP requests that have ended."},
    [METRIC_REFUSALS] = {"refusals_total", "counter", "code", "Requests answered with an error."},
    [METRIC_RUNS] = {"runs_total", "counter", "verdict", "Runs opened; a repeat is a reconnect."},
    [METRIC_TURNS] = {"turns_total", "counter", "outcome", "Turns that have ended."},
    [METRIC_TOKENS] = {"tokens_total", "counter", "kind",
                       "Tokens that models and agents reported."},
    [METRIC_WAITS] = {"waits_total", "counter", "kind",
                      "Waits begun for approvals and client tools."},
    [METRIC_TAKEOVERS] = {"takeovers_total", "counter", NULL, "Leases taken from a lost holder."},
    [METRIC_ARCHIVINGS] = {"archivings_total", "counter", "outcome",
                           "Moves of a thread to the archive."},
    [METRIC_RETRIES] = {"retries_total", "counter", "kind", "Failed attempts to be made again."},
    [METRIC_CONNECTIONS] = {"connections", "gauge", NULL, "Open client connections."},
    [METRIC_HELD_THREADS] = {"held_threads", "gauge", NULL, "Threads whose lease this node holds."},
    [METRIC_MODEL_CALLS] = {"model_calls", "gauge", NULL, "Model and upstream calls in flight."},
    [METRIC_FIRST_TOKEN] = {"first_token_seconds", "histogram", NULL,
                            "Time from asking a model or an agent to its first output."},
    [METRIC_STORE_LATENCY] = {"store_seconds", "histogram", NULL,
                              "Time from sending a script to Redis to its answer."},
};

/* A histogram's `counts` are those of its buckets, and then of all that lie beyond them. */
static struct series {
    char labels[LABELS_MAX][LABEL_BYTES];
    int64_t counts[LABELS_MAX];
    double sum;
} series[METRIC_COUNT];

void metrics_add(enum metric metric, const char *label, int64_t amount)
{
    assert(!label == !descriptions[metric].label);
    struct series *values = &series[metric];
    size_t index = 0;
    while (label && values->labels[index][0] && strcmp(values->labels[index], label) != 0) {
        if (++index == LABELS_MAX)
            return;
    }
    if (label && !values->labels[index][0])
        snprintf(values->labels[index], LABEL_BYTES, "%s", label);
    values->counts[index] += amount;
}

void metrics_observe(enum metric metric, double seconds)
{
    size_t bucket = 0;
    while (bucket < COUNT_OF(bounds) && seconds > bounds[bucket])
        bucket++;
    series[metric].counts[bucket]++;
    series[metric].sum += seconds;
}

static void write_histogram(struct buffer *output, const char *name, const struct series *values)
{
    int64_t count = 0;
    for (size_t bucket = 0; bucket < COUNT_OF(bounds); bucket++) {
        count += values->counts[bucket];
        buffer_format(output, "agui_%s_bucket{le=\"%g\"} %" PRId64 "\n", name, bounds[bucket],
                      count);
    }
    count += values->counts[COUNT_OF(bounds)];
    buffer_format(output, "agui_%s_bucket{le=\"+Inf\"} %" PRId64 "\n", name, count);
    buffer_format(output, "agui_%s_sum %.6f\nagui_%s_count %" PRId64 "\n", name, values->sum, name,
                  count);
}

void metrics_write(struct buffer *output)
{
    for (size_t metric = 0; metric < METRIC_COUNT; metric++) {
        const struct description *about = &descriptions[metric];
        const struct series *values = &series[metric];
        buffer_format(output, "# HELP agui_%s %s\n# TYPE agui_%s %s\n", about->name, about->help,
                      about->name, about->type);
        if (strcmp(about->type, "histogram") == 0)
            write_histogram(output, about->name, values);
        else if (!about->label)
            buffer_format(output, "agui_%s %" PRId64 "\n", about->name, values->counts[0]);
        for (size_t index = 0; index < LABELS_MAX && values->labels[index][0]; index++)
            buffer_format(output, "agui_%s{%s=\"%s\"} %" PRId64 "\n", about->name, about->label,
                          values->labels[index], values->counts[index]);
    }
}
