#include "core/state/outcome.h"

#include <assert.h>

#include "base/memory.h"
#include "base/text.h"

static const char *const names[] = {[TURN_COMPLETED] = "completed",
                                    [TURN_INCOMPLETE] = "incomplete",
                                    [TURN_CANCELLED] = "cancelled",
                                    [TURN_FAILED] = "failed"};

const char *outcome_status_name(enum turn_status status)
{
    assert(names[status]);
    return names[status];
}

enum turn_status outcome_status_parse(const char *name)
{
    for (size_t status = TURN_COMPLETED; status < COUNT_OF(names); status++) {
        if (text_equal(name, names[status]))
            return (enum turn_status)status;
    }
    return TURN_CANCELLED;
}

bool outcome_has_answer(enum turn_status status)
{
    return status == TURN_COMPLETED || status == TURN_INCOMPLETE;
}

cJSON *outcome_describe(enum turn_status status, const char *code, const char *message)
{
    cJSON *json = cJSON_CreateObject();
    json_set_string(json, "status", outcome_status_name(status));
    json_set_string(json, "code", code);
    json_set_string(json, "message", message);
    return json;
}

cJSON *outcome_to_json(const struct outcome *outcome)
{
    if (!outcome || outcome->status == TURN_OPEN)
        return NULL;
    return outcome_describe(outcome->status, outcome->code, outcome->message);
}
