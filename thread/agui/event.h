/* The AG-UI events that a turn is made of. A run's envelope and its message snapshots are not among
 * them, because each response makes its own. */
#pragma once

#include "base/json.h"

enum event_type {
    EVENT_TEXT_MESSAGE_START,
    EVENT_TEXT_MESSAGE_CONTENT,
    EVENT_TEXT_MESSAGE_END,
    EVENT_REASONING_START,
    EVENT_REASONING_MESSAGE_START,
    EVENT_REASONING_MESSAGE_CONTENT,
    EVENT_REASONING_MESSAGE_END,
    EVENT_REASONING_END,
    EVENT_TOOL_CALL_START,
    EVENT_TOOL_CALL_ARGS,
    EVENT_TOOL_CALL_END,
    EVENT_TOOL_CALL_RESULT,
    EVENT_STATE_SNAPSHOT,
    EVENT_CUSTOM,
};

/* Borrows all that it points to. Members that a type does not have are NULL. */
struct event {
    enum event_type type;
    const char *id;       /* of the message or call that the event builds */
    const char *owner_id; /* a call's message, or a result's call */
    const char *text;     /* a delta, a role, a name or a result's content */
    const cJSON *value;   /* a state, a custom value or a result's parts */
};

/* The name of the CUSTOM event that tells a client something without failing its run. */
#define EVENT_NOTICE_NAME "agui-gateway.notice"

bool event_is_delta(const struct event *event);

/* Appends one line of JSON. A delta's text is its last member. */
void event_write(struct buffer *output, const struct event *event);

/* Reads what event_write() wrote, borrowing from `json`. Returns false for anything else. */
bool event_read(struct event *event, const cJSON *json);
