/* The AG-UI events that a turn is made of. A run's envelope is not among them, because each
 * response makes its own, and neither are chunks, which are expanded on the way in. */
#pragma once

#include "base/json/json.h"

enum event_type {
    EVENT_TEXT_MESSAGE_START,
    EVENT_TEXT_MESSAGE_CONTENT,
    EVENT_TEXT_MESSAGE_END,
    EVENT_REASONING_START,
    EVENT_REASONING_MESSAGE_START,
    EVENT_REASONING_MESSAGE_CONTENT,
    EVENT_REASONING_MESSAGE_END,
    EVENT_REASONING_END,
    EVENT_REASONING_ENCRYPTED_VALUE,
    EVENT_TOOL_CALL_START,
    EVENT_TOOL_CALL_ARGS,
    EVENT_TOOL_CALL_END,
    EVENT_TOOL_CALL_RESULT,
    EVENT_STATE_SNAPSHOT,
    EVENT_STATE_DELTA,
    EVENT_MESSAGES_SNAPSHOT,
    EVENT_ACTIVITY_SNAPSHOT,
    EVENT_ACTIVITY_DELTA,
    EVENT_STEP_STARTED,
    EVENT_STEP_FINISHED,
    EVENT_SUBAGENT_STARTED,
    EVENT_SUBAGENT_FINISHED,
    EVENT_SUBAGENT_ERROR,
    EVENT_RAW,
    EVENT_CUSTOM,
};

/* Borrows all that it points to. Members that a type does not have are NULL. A delta without `json`
 * is called bare. */
struct event {
    enum event_type type;
    const char *id;       /* of the message, call, step or subagent that the event is about */
    const char *owner_id; /* a call's message, which is optional, or a result's call */
    const char *text;     /* a delta, a role, a name or a result's content */
    const cJSON *value;   /* a snapshot, a patch, a custom value or a result's parts */
    const cJSON *json;    /* the whole event, if it has members beyond these; or NULL */
    int64_t timestamp;    /* of a bare delta, if its agent gave one above 0; or 0 */
};

/* The name of the CUSTOM event that tells a client something without failing its run. */
#define EVENT_NOTICE_NAME "agui-gateway.notice"

bool event_is_delta(const struct event *event);
bool event_has_raw(const struct event *event); /* it is RAW, or has a `rawEvent` */

/* Appends one line of JSON. In a bare delta, only a timestamp follows the text. */
void event_write(struct buffer *output, const struct event *event);

/* Ends an event's JSON, with a timestamp unless that is 0. */
void event_write_end(struct buffer *output, int64_t timestamp);

/* Reads a clean event, borrowing from `json`. Returns false for anything else. */
bool event_read(struct event *event, const cJSON *json);

/* Reads a bare delta, as event_write() prints it, with no allocation. Its id and text are
 * put in `strings`. Returns false for any other bytes, and for a delta that does not fit. */
bool event_read_bare_delta(struct event *event, const char *bytes, size_t length, char *strings,
                           size_t capacity);

/* The caller frees the result. */
cJSON *event_to_json(const struct event *event);

/* The value of an EVENT_NOTICE_NAME event, for the caller to add to and free. */
cJSON *event_make_notice(const char *code, const char *message);
