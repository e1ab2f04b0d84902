/* How a turn stands, and how clients are told of one whose answer is not whole. */
#pragma once

#include "base/json/json.h"

enum turn_status {
    TURN_NONE,
    TURN_OPEN,
    TURN_COMPLETED,
    TURN_INCOMPLETE, /* its answer stands, but was cut short */
    TURN_CANCELLED,
    TURN_FAILED,
};

#define TURN_STOPPED_MESSAGE "The turn was stopped."

/* Every ending but TURN_COMPLETED has a code and a message. */
struct outcome {
    enum turn_status status;
    char *code;
    char *message;
    cJSON *output; /* the checked answer of an agent with `output`, or NULL */
};

/* Of an ending, as records and clients spell it. An unknown name reads as TURN_CANCELLED. */
const char *outcome_status_name(enum turn_status status);
enum turn_status outcome_status_parse(const char *name);

bool outcome_has_answer(enum turn_status status);

/* {status, code?, message?}, for the caller to free. The second takes NULL, and returns NULL unless
 * the turn has ended. */
cJSON *outcome_describe(enum turn_status status, const char *code, const char *message);
cJSON *outcome_to_json(const struct outcome *outcome);
