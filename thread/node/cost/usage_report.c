#include "node/cost/usage_report.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"
#include "base/timestamp.h"
#include "log/usage/usage_scan.h"
#include "node/internal.h"

enum {
    ROWS_MAX = 20000 /* they are printed in one piece */
};

const char *const usage_group_names[USAGE_GROUP_COUNT] = {"tenant", "user", "agent", "model"};

struct usage_report {
    struct usage_query query; /* owns its filters */
    struct operation_listener listener;
    struct usage_scan *scan;
    struct table sums; /* of measures, by the day and each name after USAGE_LEDGER_SEPARATOR */
    int64_t total[MEASURE_COUNT];
};

void usage_report_forget(struct usage_report *report)
{
    usage_scan_forget(report->scan);
    for (size_t group = 0; group < USAGE_GROUP_COUNT; group++)
        free((char *)report->query.filters[group]);
    table_free_all(&report->sums, free);
    free(report);
}

static int64_t *find_sums(struct usage_report *report, int64_t day, const char *const *names)
{
    char text[TIMESTAMP_BYTES];
    struct buffer key = {0};
    timestamp_format_day(text, day);
    buffer_append_string(&key, text);
    for (size_t group = 0; group < USAGE_GROUP_COUNT; group++)
        buffer_format(&key, "%c%s", USAGE_LEDGER_SEPARATOR,
                      report->query.groups[group] && names[group] ? names[group] : "");
    int64_t *sums = table_get(&report->sums, key.data);
    if (!sums)
        table_put(&report->sums, key.data, sums = memory_allocate(sizeof report->total));
    buffer_free(&key);
    return sums;
}

static bool on_row(void *context, const struct usage_row *row)
{
    struct usage_report *report = context;
    const char *names[] = {row->account.tenant, row->account.user, row->agent, row->model};
    for (size_t group = USAGE_BY_AGENT; group < USAGE_GROUP_COUNT; group++) {
        if (report->query.filters[group] && !text_equal(report->query.filters[group], names[group]))
            return true;
    }
    int64_t *sums = find_sums(report, row->day, names);
    for (size_t measure = 0; measure < MEASURE_COUNT; measure++) {
        sums[measure] += row->measures[measure];
        report->total[measure] += row->measures[measure];
    }
    return report->sums.count <= ROWS_MAX;
}

static cJSON *add_sums(cJSON *json, const int64_t *sums, bool shows_cost)
{
    json_set_integer(json, "calls", sums[MEASURE_CALLS]);
    json_set_integer(json, "inputTokens", sums[MEASURE_INPUT_TOKENS]);
    json_set_integer(json, "outputTokens", sums[MEASURE_OUTPUT_TOKENS]);
    json_set_integer(json, "totalTokens", sums[MEASURE_INPUT_TOKENS] + sums[MEASURE_OUTPUT_TOKENS]);
    if (sums[MEASURE_CACHED_INPUT_TOKENS])
        json_set_integer(json, "cachedInputTokens", sums[MEASURE_CACHED_INPUT_TOKENS]);
    if (sums[MEASURE_ESTIMATED_TOKENS])
        json_set_integer(json, "estimatedTokens", sums[MEASURE_ESTIMATED_TOKENS]);
    if (shows_cost && sums[MEASURE_UNPRICED_TOKENS])
        json_set_integer(json, "unpricedTokens", sums[MEASURE_UNPRICED_TOKENS]);
    if (shows_cost)
        json_set(json, "cost", price_to_json(sums[MEASURE_COST_NANOS]));
    return json;
}

static cJSON *describe_row(const struct usage_report *report, const char *key)
{
    static const char separator[] = {USAGE_LEDGER_SEPARATOR, '\0'};
    char *fields = memory_copy_string(key), *rest = fields;
    cJSON *row = cJSON_CreateObject();
    json_set_string(row, "day", strsep(&rest, separator));
    for (size_t group = 0; group < USAGE_GROUP_COUNT; group++) {
        const char *name = strsep(&rest, separator);
        json_set_string(row, usage_group_names[group], *name ? name : NULL);
    }
    free(fields);
    return add_sums(row, table_get(&report->sums, key), report->query.shows_cost);
}

static cJSON *describe(const struct usage_report *report)
{
    struct list keys = {0};
    table_keys(&report->sums, &keys);
    list_sort_strings(&keys);
    cJSON *json = cJSON_CreateObject(), *rows = cJSON_CreateArray();
    LIST_EACH (const char, key, &keys)
        json_append(rows, describe_row(report, key));
    list_free(&keys);

    char day[TIMESTAMP_BYTES];
    timestamp_format_day(day, report->query.first_day);
    json_set_string(json, "from", day);
    timestamp_format_day(day, report->query.last_day);
    json_set_string(json, "to", day);
    json_set(json, "usage", rows);
    json_set(json, "total",
             add_sums(cJSON_CreateObject(), report->total, report->query.shows_cost));
    return json;
}

static void on_ended(void *context, bool is_complete)
{
    struct usage_report *report = context;
    struct error error;
    report->scan = NULL;
    if (report->sums.count > ROWS_MAX)
        error_set(&error, "invalid_request",
                  "the report has more than %d rows; ask for fewer days, or name less in groupBy",
                  ROWS_MAX);
    else
        store_unavailable(&error);
    report->listener.answered(report->listener.context, is_complete ? describe(report) : NULL,
                              is_complete ? NULL : &error);
    usage_report_forget(report);
}

struct usage_report *usage_report_start(struct node *node, const struct usage_query *query,
                                        struct operation_listener listener)
{
    struct usage_report *report = memory_allocate(sizeof *report);
    *report = (struct usage_report){*query, .listener = listener};
    for (size_t group = 0; group < USAGE_GROUP_COUNT; group++)
        report->query.filters[group] = memory_copy_string(query->filters[group]);
    struct usage_range range = {query->first_day,
                                query->last_day,
                                {query->filters[USAGE_BY_USER], query->filters[USAGE_BY_TENANT]}};
    report->scan =
        usage_scan_start(node->store, &range, (struct usage_listener){on_row, on_ended, report});
    if (report->scan)
        return report;
    usage_report_forget(report);
    return NULL;
}
