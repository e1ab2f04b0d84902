#include "gateway/config/values.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/memory.h"
#include "base/text.h"
#include "core/retry.h"

enum {
    NAME_BYTES_MAX = 64, /* what the providers allow for a tool */
    SECRET_BYTES_MIN = 16,
    COUNT_MAX = 1000000,
    FACTOR_MAX = 1000,
    DURATION_DAYS_MAX = 3650,
    DAY_MS = 24 * 60 * 60 * 1000,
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

bool config_read_filled(const struct config_node *node, void *field, struct error *error)
{
    return config_read_string(node, field, error) &&
           (node->text[0] || config_node_fail(node, error, "must not be empty"));
}

bool config_read_secret(const struct config_node *node, void *field, struct error *error)
{
    return config_read_string(node, field, error) &&
           (strlen(node->text) >= SECRET_BYTES_MIN ||
            config_node_fail(node, error,
                             "must be at least %d bytes long; `openssl rand -hex 32` makes one",
                             SECRET_BYTES_MIN));
}

bool config_read_name(const struct config_node *node, void *field, struct error *error)
{
    size_t length = 0;
    while (isalnum((unsigned char)node->key[length]) || node->key[length] == '_' ||
           node->key[length] == '-')
        length++;
    if (!length || length > NAME_BYTES_MAX || node->key[length])
        return config_node_fail(node, error, "a name must be 1 to %d letters, digits, _ and -",
                                NAME_BYTES_MAX);
    memory_replace_string(field, node->key);
    return true;
}

bool config_read_boolean(const struct config_node *node, void *field, struct error *error)
{
    bool value = strcasecmp(scalar(node), "true") == 0;
    if (!value && strcasecmp(scalar(node), "false") != 0)
        return config_node_fail(node, error, "must be true or false");
    *(bool *)field = value;
    return true;
}

bool config_read_integer(const struct config_node *node, int least, int most, int64_t *field,
                         struct error *error)
{
    char *end;
    int64_t value = strtoll(scalar(node), &end, 10);
    if (end == scalar(node) || *end || value < least || value > most)
        return config_node_fail(node, error, "must be a whole number from %d to %d", least, most);
    *field = value;
    return true;
}

bool config_read_count(const struct config_node *node, void *field, struct error *error)
{
    int64_t count = 0;
    if (!config_read_integer(node, 1, COUNT_MAX, &count, error))
        return false;
    *(int *)field = (int)count;
    return true;
}

bool config_read_duration(const struct config_node *node, void *field, struct error *error)
{
    static const struct {
        const char *name;
        int64_t length_ms;
    } units[] = {{"ms", 1}, {"s", 1000}, {"m", 60000}, {"h", 3600000}, {"d", DAY_MS}};

    const char *text = text_equal(scalar(node), "0") ? "0s" : scalar(node);
    char *unit;
    int64_t amount = strtoll(text, &unit, 10);
    for (size_t index = 0; isdigit((unsigned char)text[0]) && index < COUNT_OF(units); index++) {
        if (!text_equal(unit, units[index].name))
            continue;
        if (amount > (int64_t)DURATION_DAYS_MAX * DAY_MS / units[index].length_ms)
            return config_node_fail(node, error, "must be at most %dd", DURATION_DAYS_MAX);
        *(int64_t *)field = amount * units[index].length_ms;
        return true;
    }
    return config_node_fail(node, error,
                            "must be a whole number and a unit, as in 250ms, 5s, 10m, 2h or 30d");
}

bool config_read_period(const struct config_node *node, void *field, struct error *error)
{
    return config_read_duration(node, field, error) &&
           (*(int64_t *)field > 0 || config_node_fail(node, error, "must be longer than 0"));
}

static bool read_factor(const struct config_node *node, void *field, struct error *error)
{
    char *end;
    double factor = strtod(scalar(node), &end);
    if (*end || !(factor >= 1 && factor <= FACTOR_MAX))
        return config_node_fail(node, error, "must be a number from 1 to %d", FACTOR_MAX);
    *(double *)field = factor;
    return true;
}

#define RETRY(field) offsetof(struct retry_policy, field)

static const struct setting retry_settings[] = {
    {"maxAttempts", config_read_count, RETRY(attempts_max), false},
    {"initialInterval", config_read_duration, RETRY(initial_interval_ms), false},
    {"exponentiationFactor", read_factor, RETRY(exponentiation_factor), false},
    {"maxInterval", config_read_duration, RETRY(interval_max_ms), false},
    {"maxDuration", config_read_duration, RETRY(duration_max_ms), false},
    {0},
};

bool config_read_retry(const struct config_node *node, void *field, struct error *error)
{
    struct retry_policy *policy = field;
    if (!setting_read(node, retry_settings, policy, error))
        return false;
    /* A default must not cut short the wait that was asked for. */
    if (!config_node_member(node, "maxInterval") &&
        policy->interval_max_ms < policy->initial_interval_ms)
        policy->interval_max_ms = policy->initial_interval_ms;
    return true;
}

bool config_check_permits_repeats(const struct config_node *retry, struct error *error)
{
    return retry->kind != CONFIG_NULL ||
           config_node_fail(retry, error,
                            "has no value; remove it, or write {} if a request that may have "
                            "arrived is safe to repeat");
}

bool config_read_object(const struct config_node *node, void *field, struct error *error)
{
    if (node->kind == CONFIG_NULL)
        return true;
    if (node->kind != CONFIG_MAPPING)
        return config_node_fail(node, error, "must be a mapping of keys to values");
    json_free(*(cJSON **)field);
    *(cJSON **)field = config_node_to_json(node);
    return true;
}

static bool read_element(const struct config_node *node, void *array, struct error *error)
{
    const char *text = NULL;
    if (!config_read_text(node, &text, error))
        return false;
    json_append(array, cJSON_CreateString(text));
    return true;
}

bool config_read_strings(const struct config_node *node, void *field, struct error *error)
{
    cJSON *array = *(cJSON **)field = cJSON_CreateArray();
    return setting_each(node, CONFIG_SEQUENCE, read_element, array, error);
}

static bool read_header(const struct config_node *node, void *headers, struct error *error)
{
    const char *value = NULL;
    if (!config_read_text(node, &value, error))
        return false;
    json_set_string(headers, node->key, value);
    return true;
}

bool config_read_headers(const struct config_node *node, void *field, struct error *error)
{
    cJSON *headers = *(cJSON **)field = cJSON_CreateObject();
    return setting_each(node, CONFIG_MAPPING, read_header, headers, error);
}

bool config_read_json_text(const struct config_node *node, void *field,
                           struct error *error __attribute__((unused)))
{
    cJSON *json = config_node_to_json(node);
    *(char **)field = cJSON_IsString(json) ? memory_copy_string(node->text) : json_print(json);
    json_free(json);
    return true;
}
