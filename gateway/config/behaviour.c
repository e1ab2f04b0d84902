#include "gateway/config/behaviour.h"

#include "base/memory.h"
#include "base/text.h"
#include "gateway/config/limits.h"
#include "gateway/config/models.h"
#include "gateway/config/policy.h"

enum {
    REPAIRS_MAX = 20
};

bool config_read_when_busy(const struct config_node *node, void *field, struct error *error)
{
    static const char *const names[] = {[BUSY_QUEUE] = "queue",
                                        [BUSY_REJECT] = "reject",
                                        [BUSY_INTERRUPT] = "interrupt",
                                        [BUSY_STEER] = "steer"};
    struct agent *agent = field;
    for (size_t index = 0; index < COUNT_OF(names); index++) {
        if (text_equal(node->text, names[index])) {
            agent->when_busy = (enum agent_busy)index;
            return true;
        }
    }
    return config_node_fail(node, error, "must be queue, reject, interrupt or steer");
}

static bool read_schema(const struct config_node *node, cJSON **document, struct schema **schema,
                        struct error *error)
{
    if (!config_read_object(node, document, error))
        return false;
    if (!*document)
        return config_node_fail(node, error, "must be a JSON Schema");
    *schema = schema_compile(*document, error);
    return *schema || config_node_fail(node, error, "%s", error->message);
}

bool config_read_output(const struct config_node *node, void *field, struct error *error)
{
    struct agent *agent = field;
    return read_schema(node, &agent->output, &agent->output_schema, error);
}

bool config_read_repairs(const struct config_node *node, void *field, struct error *error)
{
    struct agent *agent = field;
    return config_read_integer(node, 0, REPAIRS_MAX, &agent->repairs_max, error);
}

#define COMPACTION(field) offsetof(struct agent_compaction, field)

bool config_read_compaction(const struct config_node *node, void *field, struct error *error)
{
    static const struct setting keys[] = {
        {"after", config_read_size, COMPACTION(after_bytes), false},
        {"keepTurns", config_read_count, COMPACTION(kept_turns), false},
        {"instructions", config_read_filled, COMPACTION(instructions), false},
        {"model", config_read_model, COMPACTION(model), false},
        {0},
    };
    struct agent *agent = field;
    return setting_read(node, keys, &agent->compaction, error) &&
           (!agent->compaction.model.fallback ||
            config_node_fail(config_node_member(node, "model"), error,
                             "takes no \"fallback\": a turn goes on without its summary"));
}

bool config_read_state(const struct config_node *node, void *field, struct error *error)
{
    static const char parameters[] =
        "{\"type\":\"object\",\"required\":[\"patch\"],\"properties\":{"
        "\"patch\":{\"type\":\"array\",\"items\":{"
        "\"type\":\"object\",\"required\":[\"op\",\"path\"],\"properties\":{"
        "\"op\":{\"type\":\"string\","
        "\"enum\":[\"add\",\"remove\",\"replace\",\"move\",\"copy\",\"test\"]},"
        "\"path\":{\"type\":\"string\"},\"from\":{\"type\":\"string\"},\"value\":{}}}}}}";
    struct agent *agent = field;
    cJSON *document = NULL;
    struct buffer description = {0};
    bool valid = read_schema(node, &document, &agent->state_schema, error);
    buffer_append_string(
        &description, "Edit the state that is shared with the user, with a JSON Patch (RFC 6902). "
                      "It starts as {}, and the result must fit this JSON Schema: ");
    json_write(&description, document);
    valid = valid && config_tool_add(node, &agent->tools, AGENT_STATE_TOOL_NAME, description.data,
                                     json_parse_text(parameters, error), NULL, error);
    buffer_free(&description);
    json_free(document);
    return valid;
}
