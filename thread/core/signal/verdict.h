/* The core's answer to a signal. */
#pragma once

#include "base/json/json.h"

enum verdict_kind {
    VERDICT_ACCEPTED,
    VERDICT_REPEAT, /* it brought nothing new */
    VERDICT_REFUSED,
};

/* Owns all that it points to. */
struct verdict {
    enum verdict_kind kind;
    struct error refusal;
    cJSON *notices;   /* [{code, message}] for what was not taken as it came, or NULL */
    cJSON *offsets;   /* of the records of appended events, or NULL */
    char *message_id; /* the user message whose turn the sender waits for, or NULL */
};

const char *verdict_name(enum verdict_kind kind);

/* `interrupt_id` may be NULL. */
void verdict_add_notice(struct verdict *verdict, const struct error *error,
                        const char *interrupt_id);

/* The log entry that carries a verdict to the sender who holds `ticket`. */
cJSON *verdict_to_json(const struct verdict *verdict, const char *ticket);

/* Returns false, and fills nothing, if the entry is for another ticket. */
bool verdict_read(struct verdict *verdict, const cJSON *json, const char *ticket);

void verdict_free(struct verdict *verdict);
