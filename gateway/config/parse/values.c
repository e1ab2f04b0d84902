#include "gateway/config/parse/values.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/memory.h"
#include "core/retry.h"

enum {
    SECRET_BYTES_MIN = 16,
    COUNT_MAX = 1000000,
    FACTOR_MAX = 1000,
    DURATION_DAYS_MAX = 3650,
    SIZE_MEBIBYTES_MAX = 256, /* Redis takes no value above 512 MiB */
};

/* No typed reader accepts the empty string, so each rejects other nodes in its own words. */
static const char *scalar(const struct config_node *node)
{
    return node->kind == CONFIG_SCALAR ? node->text : "";
}

bool config_read_text(const struct config_node *node, void *field, struct error *error)
{
    if (node->kind == CONFIG_NULL)
        return config_node_fail(node, error, "has no value");
    if (node->kind != CONFIG_SCALAR)
        return config_node_fail(node, error, "must be a string; text with {, [ or : needs quotes");
    *(const char **)field = node->text;
    return true;
}

bool config_read_string(const struct config_node *node, void *field, struct error *error)
{
    const char *text = NULL;
    if (!config_read_text(node, &text, error))
        return false;
    memory_replace_string(field, text);
    return true;
}

static bool read_filled(const struct config_node *node, void *field, struct error *error)
{
    return config_read_string(node, field, error) &&
           (node->text[0] || config_node_fail(node, error, "must not be empty"));
}

static bool read_secret(const struct config_node *node, void *field, struct error *error)
{
    return config_read_string(node, field, error) &&
           (strlen(node->text) >= SECRET_BYTES_MIN ||
            config_node_fail(node, error,
                             "must be at least %d bytes long; `openssl rand -hex 32` makes one",
                             SECRET_BYTES_MIN));
}

static bool read_boolean(const struct config_node *node, void *field, struct error *error)
{
    bool value = strcasecmp(scalar(node), "true") == 0;
    if (!value && strcasecmp(scalar(node), "false") != 0)
        return config_node_fail(node, error, "must be true or false");
    *(bool *)field = value;
    return true;
}

static bool read_count(const struct config_node *node, void *field, struct error *error)
{
    int64_t count = 0;
    if (!quantity_read(node, &config_count.range, &count, error))
        return false;
    *(int *)field = (int)count;
    return true;
}

const struct setting_type config_text = {
    .name = "text", .read = config_read_text, .schema = "{'type':['string','number','boolean']}"};
const struct setting_type config_url = {
    .name = "url",
    .read = config_read_text,
    .scalar = "{'type':'string','pattern':'^[Hh][Tt][Tt][Pp][Ss]?://'}"};
const struct setting_type config_method = {
    .name = "method",
    .read = config_read_text,
    .scalar = "{'enum':['GET','POST','PUT','PATCH','DELETE','get','post','put','patch','delete']}"};
const struct setting_type config_string = {.base = &config_text, .read = config_read_string};
const struct setting_type config_filled = {.base = &config_text, .read = read_filled};
const struct setting_type config_secret = {
    .name = "secret", .read = read_secret, .scalar = "{'type':'string','minLength':16}"};
const struct setting_type config_boolean = {
    .name = "boolean",
    .read = read_boolean,
    .scalar = "{'anyOf':[{'type':'boolean'},{'enum':['true','false']}]}"};
const struct setting_type config_count = {
    .name = "count", .range = {QUANTITY_NUMBER, 1, COUNT_MAX}, .read = read_count};
const struct setting_type config_duration = {
    .name = "duration", .range = {QUANTITY_DURATION, 0, DAYS(DURATION_DAYS_MAX)}};
const struct setting_type config_period = {
    .name = "period", .range = {QUANTITY_DURATION, 1, DAYS(DURATION_DAYS_MAX)}};
const struct setting_type config_size = {
    .name = "size", .range = {QUANTITY_SIZE, KIBIBYTES(1), MEBIBYTES(SIZE_MEBIBYTES_MAX)}};

static bool read_factor(const struct config_node *node, void *field, struct error *error)
{
    char *end;
    double factor = strtod(scalar(node), &end);
    if (*end || !(factor >= 1 && factor <= FACTOR_MAX))
        return config_node_fail(node, error, "must be a number from 1 to %d", FACTOR_MAX);
    *(double *)field = factor;
    return true;
}

static const struct setting_type factor = {
    .read = read_factor, .scalar = "{'type':'number','minimum':1,'maximum':1000}"};

#define RETRY(field) offsetof(struct retry_policy, field)

static const struct setting retry_keys[] = {
    {"maxAttempts", &config_count, RETRY(attempts_max), .preset = "3",
     .help = "Includes the first attempt."},
    {"initialInterval", &config_duration, RETRY(initial_interval_ms), .preset = "500ms",
     .help = "The wait after the first failure."},
    {"exponentiationFactor", &factor, RETRY(exponentiation_factor), .preset = "2",
     .help = "Each wait is this many times the one before."},
    {"maxInterval", &config_duration, RETRY(interval_max_ms), .preset = "30s",
     .help = "The longest wait. Its default rises to `initialInterval` if that is longer."},
    {"maxDuration", &config_duration, RETRY(duration_max_ms), .preset = "0",
     .help = "No attempt starts later than this after the first. `0` is no limit."},
    {0},
};

/* A default must not cut short the wait that was asked for. */
static bool raise_interval(const struct config_node *node, void *field,
                           struct error *error __attribute__((unused)))
{
    struct retry_policy *policy = field;
    if (!config_node_member(node, "maxInterval") &&
        policy->interval_max_ms < policy->initial_interval_ms)
        policy->interval_max_ms = policy->initial_interval_ms;
    return true;
}

/* A `retry` that was left behind empty must not count. */
static bool check_repeats(const struct config_node *node, void *field __attribute__((unused)),
                          struct error *error)
{
    return node->kind != CONFIG_NULL ||
           config_node_fail(node, error,
                            "has no value; remove it, or write {} if a request that may have "
                            "arrived is safe to repeat");
}

const struct setting_type config_retry = {
    .name = "retry", .keys = retry_keys, .check = raise_interval};
const struct setting_type config_repeats = {
    .base = &config_retry, .check = check_repeats, .schema = "{'type':'object'}"};

static bool read_object(const struct config_node *node, void *field, struct error *error)
{
    if (node->kind == CONFIG_NULL)
        return true;
    if (node->kind != CONFIG_MAPPING)
        return config_node_fail(node, error, "must be a mapping of keys to values");
    json_free(*(cJSON **)field);
    *(cJSON **)field = config_node_to_json(node);
    return true;
}

static bool read_element(const struct config_node *node, void *parent, struct error *error)
{
    const char *text = NULL;
    if (!config_read_text(node, &text, error))
        return false;
    if (node->key)
        json_set_string(parent, node->key, text);
    else
        json_append(parent, cJSON_CreateString(text));
    return true;
}

static const struct setting_type element = {.base = &config_text, .read = read_element};

static bool read_strings(const struct config_node *node, void *field, struct error *error)
{
    cJSON *array = *(cJSON **)field = cJSON_CreateArray();
    return setting_each(node, CONFIG_SEQUENCE, &element, array, error);
}

static bool read_headers(const struct config_node *node, void *field, struct error *error)
{
    cJSON *headers = *(cJSON **)field = cJSON_CreateObject();
    return setting_each(node, CONFIG_MAPPING, &element, headers, error);
}

static bool read_json_text(const struct config_node *node, void *field,
                           struct error *error __attribute__((unused)))
{
    cJSON *json = config_node_to_json(node);
    free(*(char **)field);
    *(char **)field = json_print_bare(json);
    json_free(json);
    return true;
}

const struct setting_type config_object = {.read = read_object,
                                           .schema = "{'type':['object','null']}"};
const struct setting_type config_strings = {.items = &element, .read = read_strings};
const struct setting_type config_headers = {.values = &element, .read = read_headers};
const struct setting_type config_json_text = {.read = read_json_text};
