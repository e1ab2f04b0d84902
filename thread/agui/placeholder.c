#include "agui/placeholder.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/table.h"

#define TEXT_PREFIX "[Left out by the gateway: "

cJSON *placeholder_make(const cJSON *part, size_t index)
{
    size_t bytes = json_estimate_bytes(part);
    const char *type = json_get_string(part, "type");
    if (bytes < PLACEHOLDER_PART_BYTES_MIN || !type)
        return NULL;
    cJSON *description = cJSON_CreateObject(), *metadata = cJSON_CreateObject();
    json_set_string(description, "type", type);
    json_set_integer(description, "bytes", (int64_t)bytes);
    json_set(metadata, PLACEHOLDER_KEY, description);

    char *text = memory_format(TEXT_PREFIX "part %zu, %s, %zu bytes]", index + 1, type, bytes);
    cJSON *placeholder = cJSON_CreateObject();
    json_set_string(placeholder, "type", "text");
    json_set_string(placeholder, "text", text);
    json_set(placeholder, "metadata", metadata);
    free(text);
    return placeholder;
}

static bool mentions_placeholder(const char *text)
{
    return text && strstr(text, TEXT_PREFIX);
}

bool placeholder_is_in(const struct message *message)
{
    JSON_EACH (part, message->parts) {
        if (mentions_placeholder(json_get_string(part, "text")))
            return true;
    }
    return mentions_placeholder(message->text.data);
}

/* Puts each large part under the text of its placeholder. A part that only reads like one, as after
 * an import of what a client held, stands for itself. */
static void index_parts(struct table *by_text, const cJSON *parts)
{
    size_t index = 0;
    JSON_EACH (part, parts) {
        cJSON *placeholder = placeholder_make(part, index++);
        if (placeholder)
            table_put(by_text, json_get_string(placeholder, "text"), (void *)part);
        if (mentions_placeholder(json_get_string(part, "text")))
            table_put(by_text, json_get_string(part, "text"), (void *)part);
        json_free(placeholder);
    }
}

struct message *placeholder_restore(const struct message *posted, const struct message *known)
{
    struct table by_text = {0};
    index_parts(&by_text, known->parts);
    cJSON *parts = cJSON_CreateArray();
    bool is_whole = !posted->has_text;
    JSON_EACH (part, posted->parts) {
        const char *text = json_get_string(part, "text");
        const cJSON *original = part;
        if (mentions_placeholder(text)) {
            original = table_get(&by_text, text);
            table_remove(&by_text, text); /* or a small request could ask for many copies */
        }
        if (original)
            json_append(parts, json_copy(original));
        else
            is_whole = false;
    }
    table_free(&by_text);

    struct message *restored = message_copy(is_whole ? posted : known);
    if (is_whole)
        json_replace(&restored->parts, parts);
    json_free(parts);
    return restored;
}
