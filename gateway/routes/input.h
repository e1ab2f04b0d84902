/* What a request brings in its query and body. A route names what it takes, as in "name, archived",
 * and the rest is refused, so that no filter or change is silently lost. Unless a function says
 * otherwise, it fails with the code `invalid_request` and a message that starts with the name. */
#pragma once

#include "gateway/routes/request.h"

/* The body, which must be a JSON object, for the caller to free. Returns NULL with the reason. */
cJSON *input_parse_body(struct request *request, struct error *error);

/* The same for a body that may be empty, and has only members of these names. The second is for a
 * route that has no use for them. */
cJSON *input_parse_options(struct request *request, const char *names, struct error *error);
bool input_check_options(struct request *request, const char *names, struct error *error);

/* Takes NULL. A member that is null counts as absent. */
bool input_check_members(const cJSON *object, const char *names, struct error *error);

/* Also refuses a parameter that is repeated. Every route takes `access_token`. */
bool input_check_query(const struct request *request, const char *names, struct error *error);

/* Refuses an empty parameter, for a filter that would then let everything through. */
bool input_check_filled(const struct request *request, const char *name, struct error *error);

/* Borrowed. Returns NULL for a parameter that is absent or empty. */
const char *input_query(const struct request *request, const char *name);

/* The parameters that a route takes as "START*", by the rest of their names, for the caller to
 * free.
 */
cJSON *input_query_group(const struct request *request, const char *start);

/* These leave `*value` alone for such a parameter. */
bool input_query_integer(const struct request *request, const char *name, int64_t minimum,
                         int64_t *value, struct error *error);
bool input_query_boolean(const struct request *request, const char *name, bool *value,
                         struct error *error);

/* From `cursor` and `limit`. Without them it covers everything. */
struct input_range {
    int64_t skip_count;
    int64_t limit;
};
bool input_query_range(const struct request *request, struct input_range *range,
                       struct error *error);

/* Whether `history=client` says that the messages of a run are its branch. */
bool input_query_history(const struct request *request, bool *is_clients, struct error *error);

/* The header Last-Event-ID, or else `lastEventId`, which is how polyfills of EventSource send it.
 * NULL if there is neither. */
const char *input_last_event_id(const struct request *request);
