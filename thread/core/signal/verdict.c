#include "core/signal/verdict.h"

#include <stdlib.h>

#include "agui/event.h"
#include "base/memory.h"
#include "base/text.h"

static const char *const names[] = {
    [VERDICT_ACCEPTED] = "accepted",
    [VERDICT_REPEAT] = "repeat",
    [VERDICT_REFUSED] = "refused",
};

const char *verdict_name(enum verdict_kind kind)
{
    return names[kind];
}

cJSON *verdict_to_json(const struct verdict *verdict, const char *ticket)
{
    cJSON *json = cJSON_CreateObject();
    json_set_string(json, "ticket", ticket);
    json_set_string(json, "verdict", names[verdict->kind]);
    json_set_string(json, "messageId", verdict->message_id);
    json_set_copy(json, "notices", verdict->notices);
    json_set_copy(json, "offsets", verdict->offsets);
    if (verdict->kind == VERDICT_REFUSED) {
        json_set_string(json, "code", verdict->refusal.code);
        json_set_string(json, "message", verdict->refusal.message);
    }
    return json;
}

bool verdict_read(struct verdict *verdict, const cJSON *json, const char *ticket)
{
    if (!text_equal(json_get_string(json, "ticket"), ticket))
        return false;
    *verdict = (struct verdict){
        .notices = json_copy(json_get(json, "notices")),
        .offsets = json_copy(json_get(json, "offsets")),
        .message_id = memory_copy_string(json_get_string(json, "messageId")),
    };
    const char *code = json_get_string(json, "code");
    const char *message = json_get_string(json, "message");
    if (code && message) {
        verdict->kind = VERDICT_REFUSED;
        error_set(&verdict->refusal, code, "%s", message);
    } else if (text_equal(json_get_string(json, "verdict"), names[VERDICT_REPEAT])) {
        verdict->kind = VERDICT_REPEAT;
    }
    return true;
}

void verdict_add_notice(struct verdict *verdict, const struct error *error,
                        const char *interrupt_id)
{
    cJSON *notice = event_make_notice(error->code, error->message);
    json_set_string(notice, "interruptId", interrupt_id);
    if (!verdict->notices)
        verdict->notices = cJSON_CreateArray();
    json_append(verdict->notices, notice);
}

void verdict_free(struct verdict *verdict)
{
    json_free(verdict->notices);
    json_free(verdict->offsets);
    free(verdict->message_id);
    *verdict = (struct verdict){0};
}
