/* The events that make a thread's stream a feed of its progress. */
#include <stdlib.h>

#include "agui/items.h"
#include "base/memory.h"
#include "core/internal.h"

static char *name_step(const char *kind, const char *subject)
{
    return subject ? memory_format("%s:%s", kind, subject) : memory_copy_string(kind);
}

void core_start_step(struct core *core, const char *kind, const char *subject)
{
    char *name = name_step(kind, subject);
    core_event(core, &(struct event){EVENT_STEP_STARTED, .id = name});
    free(name);
}

void core_finish_step(struct core *core, const char *kind, const char *subject)
{
    char *name = name_step(kind, subject);
    if (items_has_step(&core->state->transcript, name))
        core_event(core, &(struct event){EVENT_STEP_FINISHED, .id = name});
    free(name);
}

static void emit(void *core, const struct event *event)
{
    core_event(core, event);
}

void core_close_items(struct core *core)
{
    items_close(&core->state->transcript, emit, core);
}

void core_report_retry(struct core *core, const char *kind, const char *subject, int attempt_count,
                       const char *message, int64_t retry_ms)
{
    char *name = name_step(kind, subject);
    cJSON *value = cJSON_CreateObject();
    json_set_string(value, "stepName", name);
    json_set_integer(value, "attempt", attempt_count);
    json_set_string(value, "message", message);
    json_set_integer(value, "delayMs", retry_ms - core->now_ms);
    core_event(core, &(struct event){EVENT_CUSTOM, .text = CORE_RETRY_EVENT_NAME, .value = value});
    json_free(value);
    free(name);
}

/* Each later request leaves the same out, so it is journaled that clients have been told. */
void core_report_omission(struct core *core, const char *code, const char *message,
                          const char *message_id)
{
    struct record record = {RECORD_OMITTED, .omitted = {code, message, message_id}};
    const char *key = core_keep_text(core, state_omission_key(core->state, &record));
    if (table_get(&core->state->history.omissions, key))
        return;
    core_record(core, &record);
    cJSON *notice = core_keep(core, event_make_notice(code, message));
    json_set_string(notice, "messageId", message_id);
    core_event(core, &(struct event){EVENT_CUSTOM, .text = EVENT_NOTICE_NAME, .value = notice});
}
