/* For operators and their tools: health, metrics, activity and the API's description. */
#include "base/system/metrics.h"
#include "gateway/routes/handlers.h"

static const char description[] = {
#include "embedded/openapi.json.inc"
};

void handle_health(struct request *request)
{
    cJSON *body = cJSON_CreateObject();
    json_set_string(body, "status", "ok");
    request_respond(request, 200, body);
}

void handle_readiness(struct request *request)
{
    struct error error;
    if (request->routes->leaving) {
        error_set(&error, "draining", "this node is shutting down");
        request_fail(request, &error);
        return;
    }
    request_await(request,
                  operation_check_readiness(request->routes->node, request_responder(request)));
}

void handle_metrics(struct request *request)
{
    struct buffer text = {0};
    metrics_write(&text);
    request_respond_text(request, "text/plain; version=0.0.4; charset=utf-8", text.data);
    buffer_free(&text);
}

void handle_activity(struct request *request)
{
    struct error error;
    int64_t hour_count = 24;
    if (!input_query_integer(request, "hours", 1, &hour_count, &error))
        request_fail(request, &error);
    else
        request_await(request, operation_read_activity(request->routes->node, hour_count,
                                                       request_responder(request)));
}

void handle_openapi(struct request *request)
{
    request_respond_text(request, "application/json", description);
}
