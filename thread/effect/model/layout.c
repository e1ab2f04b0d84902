#include "effect/model/layout.h"

#include <string.h>

#include "base/text.h"

struct replay {
    const struct layout_builder *builder;
    cJSON *blocks;
    struct list sealed; /* waits for a block to precede: providers refuse it as the last one */
    const char *text;   /* what is left of it */
};

static const cJSON *entries_of(const struct message *message, const char *api)
{
    const cJSON *data = message->provider_data;
    return text_equal(json_get_string(data, "api"), api) ? json_get(data, "blocks") : NULL;
}

static void append_block(struct replay *replay, cJSON *block)
{
    if (!block)
        return;
    LIST_EACH (const cJSON, sealed, &replay->sealed)
        json_append(replay->blocks, json_copy(sealed));
    list_free(&replay->sealed);
    json_append(replay->blocks, block);
}

static void append_text(struct replay *replay, size_t length, const char *phase)
{
    struct buffer text = {0};
    buffer_append(&text, replay->text, length);
    replay->text += length;
    if (length)
        append_block(replay, replay->builder->text(text.data, phase));
    buffer_free(&text);
}

/* The message has the last word: whatever the entries say, all of it is sent, and once. */
void layout_append(cJSON *blocks, const struct message *message,
                   const struct layout_builder *builder)
{
    struct buffer text = {0};
    message_append_text(message, &text);
    struct replay replay = {builder, blocks, .text = buffer_string(&text)};
    const cJSON *entries = entries_of(message, builder->api);
    const cJSON *last_text = NULL;
    JSON_EACH (entry, entries)
        if (json_get(entry, "textBytes"))
            last_text = entry;

    size_t call_count = 0;
    JSON_EACH (entry, entries) {
        size_t length = (size_t)json_get_integer(entry, "textBytes", 0);
        if (json_get(entry, "sealed"))
            list_append(&replay.sealed, (cJSON *)json_get(entry, "sealed"));
        else if (!json_get(entry, "call"))
            append_text(&replay,
                        entry == last_text ? strlen(replay.text) : text_fit(replay.text, length),
                        json_get_string(entry, "phase"));
        else if (call_count < message->calls.count)
            append_block(&replay, builder->call(list_at(&message->calls, call_count++)));
    }
    append_text(&replay, strlen(replay.text), NULL);
    while (call_count < message->calls.count)
        append_block(&replay, builder->call(list_at(&message->calls, call_count++)));
    list_free(&replay.sealed);
    buffer_free(&text);
}

cJSON *layout_copy_sealed(const struct message *message, const char *api)
{
    cJSON *sealed = NULL;
    JSON_EACH (entry, entries_of(message, api)) {
        if (!json_get(entry, "sealed"))
            continue;
        sealed = sealed ? sealed : cJSON_CreateArray();
        json_append(sealed, json_copy(json_get(entry, "sealed")));
    }
    return sealed;
}
