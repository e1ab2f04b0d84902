/* An interrupt as the checks know it, and the rules for its answers. */
#pragma once

#include "base/timestamp.h"
#include "check.h"

struct interrupt {
    const char *id;      /* that clients answer */
    const char *call_id; /* of an approval; NULL for an upstream agent's */
    bool is_review;
    bool needs_operator;
    char deadline[TIMESTAMP_BYTES]; /* or empty */
    bool is_open;
    bool is_reopened;
    const cJSON *winner; /* as its sender wrote it, or NULL */
};

/* For one that the record raises. */
struct interrupt interrupt_read(const struct journaled *record, const cJSON *json);

/* These take the answer that the record has. Closing returns false if its time has run out, and
 * deciding requires the answer to be the first valid one of the request that is being judged. */
bool interrupt_close(struct interrupt *interrupt, const struct journaled *record,
                     const cJSON *answer);
void interrupt_decide(struct interrupt *interrupt, const struct journaled *record,
                      const cJSON *answer);

/* For one that clients can still answer after this verdict. */
void interrupt_check_unanswered(const struct interrupt *interrupt, const struct request *request,
                                const struct verdict *verdict);

/* Both take NULL. */
bool interrupt_answers_equal(const cJSON *left, const cJSON *right);
bool interrupt_approves(const cJSON *answer);
