#include "gateway/config/limits.h"

#include <ctype.h>
#include <stdlib.h>

#include "agui/fields.h"
#include "base/limits.h"
#include "base/memory.h"
#include "base/text.h"
#include "gateway/config/values.h"

enum {
    KIBIBYTE = 1024,
    MEBIBYTE = 1024 * KIBIBYTE,
    SIZE_MEBIBYTES_MAX = 256, /* Redis takes no value above 512 MiB */
    DEPTH_MIN = 8,            /* a model's tool call is 7 levels deep */
    ID_BYTES_MIN = 64,        /* a UUID with a prefix must fit */
    COUNT_MAX = 100000000,
    NESTING_MAX = 32, /* each level may wrap an output in two more of JSON */
    FAN_OUT_MAX = 256,
};

bool config_read_size(const struct config_node *node, void *field, struct error *error)
{
    static const struct {
        const char *name;
        int64_t size_bytes;
    } units[] = {{"", 1}, {"KiB", KIBIBYTE}, {"MiB", MEBIBYTE}};

    const char *text = node->kind == CONFIG_SCALAR ? node->text : "";
    char *unit;
    int64_t amount = strtoll(text, &unit, 10);
    for (size_t index = 0; isdigit((unsigned char)text[0]) && index < COUNT_OF(units); index++) {
        int64_t unit_bytes = units[index].size_bytes;
        if (text_equal(unit, units[index].name) &&
            amount <= (int64_t)SIZE_MEBIBYTES_MAX * MEBIBYTE / unit_bytes &&
            amount * unit_bytes >= KIBIBYTE) {
            *(int64_t *)field = amount * unit_bytes;
            return true;
        }
    }
    return config_node_fail(node, error,
                            "must be a size from 1KiB to %dMiB, as in 512KiB, 16MiB or a number "
                            "of bytes",
                            SIZE_MEBIBYTES_MAX);
}

static bool read_count(const struct config_node *node, void *field, struct error *error)
{
    return config_read_integer(node, 1, COUNT_MAX, field, error);
}

/* The next two end where the stored format does, so that every node can read every thread. */
static bool read_depth(const struct config_node *node, void *field, struct error *error)
{
    return config_read_integer(node, DEPTH_MIN, JSON_DEPTH_MAX, field, error);
}

static bool read_id_length(const struct config_node *node, void *field, struct error *error)
{
    return config_read_integer(node, ID_BYTES_MIN, FIELD_ID_BYTES_MAX, field, error);
}

static bool read_nesting(const struct config_node *node, void *field, struct error *error)
{
    return config_read_integer(node, 1, NESTING_MAX, field, error);
}

static bool read_fan_out(const struct config_node *node, void *field, struct error *error)
{
    return config_read_integer(node, 1, FAN_OUT_MAX, field, error);
}

#define LIMIT(field) offsetof(struct limits, field)

static const struct setting keys[] = {
    {"bodySize", config_read_size, LIMIT(body_bytes), false},
    {"jsonDepth", read_depth, LIMIT(json_depth), false},
    {"jsonValues", read_count, LIMIT(json_values), false},
    {"idLength", read_id_length, LIMIT(id_bytes), false},
    {"connections", read_count, LIMIT(connections), false},
    {"requestTime", config_read_period, LIMIT(request_ms), false},
    {"readerBacklog", config_read_size, LIMIT(backlog_bytes), false},
    {"queuedSignals", read_count, LIMIT(queued_signals), false},
    {"turnsPerMinute", read_count, LIMIT(turns_per_minute), false},
    {"modelCalls", read_count, LIMIT(model_calls), false},
    {"modelEventSize", config_read_size, LIMIT(model_event_bytes), false},
    {"toolResultSize", config_read_size, LIMIT(tool_result_bytes), false},
    {"snapshotSize", config_read_size, LIMIT(snapshot_bytes), false},
    {"subagentDepth", read_nesting, LIMIT(subagent_depth), false},
    {"fanOut", read_fan_out, LIMIT(fan_out), false},
    {0},
};

bool config_read_limits(const struct config_node *node, void *field __attribute__((unused)),
                        struct error *error)
{
    return setting_read(node, keys, &limits, error);
}
