/* For supervisors and load balancers: alive while the loop turns, and ready while Redis answers. */
#include "gateway/routes/handlers.h"

void handle_health(struct request *request)
{
    cJSON *body = cJSON_CreateObject();
    json_set_string(body, "status", "ok");
    request_respond(request, 200, body);
}

void handle_readiness(struct request *request)
{
    if (request_require_store(request))
        handle_health(request);
}
