#include "sim.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct total {
    char situation[64];
    size_t count;
};

struct sim sim;

static uint64_t random_state;
static size_t name_count;
static struct list allocations;
static struct list documents;
static struct list totals;
static struct table total_by_situation;

void sim_begin(const struct scenario *scenario, uint64_t seed)
{
    buffer_truncate(&sim.trace, 0);
    sim = (struct sim){scenario, seed, SIM_START_MS, 100, .trace = sim.trace};
    random_state = seed;
    name_count = 0;
    sim.latency_ms = (size_t[]){1, 5, 30}[sim_below(3)];
}

void sim_end(void)
{
    LIST_EACH (void, allocation, &allocations)
        free(allocation);
    LIST_EACH (cJSON, document, &documents)
        json_free(document);
    list_free(&allocations);
    list_free(&documents);
}

/* SplitMix64, whose streams for neighbouring seeds are unrelated. */
size_t sim_below(size_t bound)
{
    uint64_t bits = random_state += 0x9e3779b97f4a7c15;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
    return bound ? (size_t)((bits ^ (bits >> 31)) % bound) : 0;
}

bool sim_chance(size_t percent)
{
    return sim_below(100) < percent;
}

bool sim_trouble(size_t percent)
{
    return !sim.calm && sim_below(10000) < percent * sim.trouble_percent;
}

int64_t sim_delay_ms(size_t usual_ms)
{
    bool is_late = sim_trouble(1) && sim_chance(30);
    return (int64_t)sim_below(1 + (is_late ? SIM_DELAY_MS_MAX : usual_ms));
}

void *sim_pick(const struct list *list)
{
    return list_at(list, sim_below(list->count));
}

static char *format_list(const char *format, va_list arguments)
{
    char *text;
    return memory_require(vasprintf(&text, format, arguments) < 0 ? NULL : text);
}

void sim_trace(const char *format, ...)
{
    char line[2048];
    int length = snprintf(line, sizeof line, "%6" PRId64 " ", sim.now_ms - SIM_START_MS);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line + length, sizeof line - (size_t)length, format, arguments);
    va_end(arguments);
    buffer_append_string(&sim.trace, line);
    buffer_append_byte(&sim.trace, '\n');
}

void sim_fail(const char *invariant, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *message = format_list(format, arguments);
    va_end(arguments);
    fprintf(stderr, "%s\n%s\n%s seed %" PRIu64 " breaks \"%s\"\n", buffer_string(&sim.trace),
            message, sim.scenario->name, sim.seed, invariant);
    _Exit(EXIT_FAILURE);
}

void sim_count(const char *situation)
{
    struct total *total = table_get(&total_by_situation, situation);
    if (!total) {
        total = memory_allocate(sizeof *total);
        snprintf(total->situation, sizeof total->situation, "%s", situation);
        table_put(&total_by_situation, situation, total);
        list_append(&totals, total);
    }
    total->count++;
}

size_t sim_total(const char *situation)
{
    const struct total *total = table_get(&total_by_situation, situation);
    return total ? total->count : 0;
}

static int compare_totals(const void *left, const void *right)
{
    return strcmp((*(struct total *const *)left)->situation,
                  (*(struct total *const *)right)->situation);
}

void sim_print_totals(void)
{
    qsort(totals.items, totals.count, sizeof *totals.items, compare_totals);
    LIST_EACH (const struct total, total, &totals)
        printf("%12zu %s\n", total->count, total->situation);
}

void sim_forget_totals(void)
{
    LIST_EACH (struct total, total, &totals)
        free(total);
    list_free(&totals);
    table_free(&total_by_situation);
}

static void *keep(void *allocation)
{
    list_append(&allocations, allocation);
    return allocation;
}

void *sim_allocate(size_t size)
{
    return keep(memory_allocate(size));
}

const char *sim_format(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = format_list(format, arguments);
    va_end(arguments);
    return keep(text);
}

const char *sim_name(const char *prefix)
{
    return sim_format("%s%zu", prefix, ++name_count);
}

const char *sim_print(const cJSON *json)
{
    return keep(json_print(json));
}

cJSON *sim_keep(cJSON *json)
{
    list_append(&documents, json);
    return json;
}

cJSON *sim_json(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = format_list(format, arguments);
    va_end(arguments);
    for (char *quote = text; (quote = strchr(quote, '\''));)
        *quote = '"';
    struct error error;
    cJSON *json = json_parse_text(text, &error);
    SIM_CHECK("the simulation is sound", json, "%s: %s", text, error.message);
    free(text);
    return json;
}

bool sim_is(const cJSON *object, const char *key, const char *text)
{
    return text_equal(json_get_string(object, key), text);
}
