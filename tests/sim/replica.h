/* What an AG-UI client holds, changed by events as the reference client changes it. It shares no
 * code with the gateway's transcript, which it is compared with. A zeroed struct is empty. */
#pragma once

#include "base/json/json.h"
#include "base/list.h"
#include "base/table.h"

/* Owns all that it points to. */
struct replica {
    struct list messages; /* cJSON */
    cJSON *state;         /* NULL stands for {} */
    cJSON *outcome;       /* of the last RUN_FINISHED, or NULL */
    struct table restarted_call_ids;
};

void replica_apply(struct replica *replica, const cJSON *event);

/* The `messages` of its next request, for the caller to free. */
cJSON *replica_request_messages(const struct replica *replica);

/* Frees the messages from `count` on. */
void replica_truncate(struct replica *replica, size_t count);
void replica_free(struct replica *replica);
