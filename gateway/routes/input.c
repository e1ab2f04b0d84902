#include "gateway/routes/input.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "agui/fields.h"
#include "base/text.h"

static bool check_name(const char *name, const char *names, const char *kind, struct error *error)
{
    for (const char *rest = names; *rest; rest += strspn(rest, ", ")) {
        size_t length = strcspn(rest, ",");
        bool is_group = rest[length - 1] == '*';
        if ((is_group || length == strlen(name)) && strncmp(rest, name, length - is_group) == 0)
            return true;
        rest += length;
    }
    return error_set(error, "invalid_request", "%s: unknown %s (known here: %s)", name, kind,
                     *names ? names : "none");
}

bool input_check_members(const cJSON *object, const char *names, struct error *error)
{
    JSON_EACH (member, cJSON_IsObject(object) ? object : NULL) {
        if (!cJSON_IsNull(member) && !check_name(member->string, names, "member", error))
            return false;
    }
    return true;
}

cJSON *input_parse_body(struct request *request, struct error *error)
{
    const struct buffer *body = http_body(request->exchange);
    cJSON *json = request->body ? request->body
                                : json_parse_request(buffer_string(body), body->length, error);
    request->body = NULL;
    if (!json) {
        error_prefix(error, "the body: ");
        return NULL;
    }
    if (fields_check(json, (const struct field[]){{0}}, error) &&
        fields_check_id_lengths(json, error))
        return json;
    fields_root_error(error);
    json_free(json);
    return NULL;
}

cJSON *input_parse_options(struct request *request, const char *names, struct error *error)
{
    cJSON *options = http_body(request->exchange)->length ? input_parse_body(request, error)
                                                          : cJSON_CreateObject();
    if (input_check_members(options, names, error))
        return options;
    json_free(options);
    return NULL;
}

bool input_check_options(struct request *request, const char *names, struct error *error)
{
    cJSON *options = input_parse_options(request, names, error);
    bool valid = options != NULL;
    json_free(options);
    return valid;
}

static const cJSON *query_of(const struct request *request)
{
    return request->query ? request->query : http_query(request->exchange);
}

bool input_check_query(const struct request *request, const char *names, struct error *error)
{
    JSON_EACH (parameter, query_of(request)) {
        const char *name = parameter->string;
        if (!text_equal(name, "access_token") && !check_name(name, names, "query parameter", error))
            return false;
        if (cJSON_IsNull(parameter))
            return error_set(error, "invalid_request", "%s: must be given only once", name);
    }
    return true;
}

bool input_check_filled(const struct request *request, const char *name, struct error *error)
{
    return !text_equal(json_get_string(query_of(request), name), "") ||
           error_set(error, "invalid_request", "%s: must not be empty", name);
}

const char *input_query(const struct request *request, const char *name)
{
    const char *value = json_get_string(query_of(request), name);
    return value && value[0] ? value : NULL;
}

cJSON *input_query_group(const struct request *request, const char *start)
{
    cJSON *group = cJSON_CreateObject();
    JSON_EACH (parameter, query_of(request)) {
        if (strncmp(parameter->string, start, strlen(start)) == 0)
            json_set_copy(group, parameter->string + strlen(start), parameter);
    }
    return group;
}

const char *input_last_event_id(const struct request *request)
{
    const char *header = http_header(request->exchange, "Last-Event-ID");
    return header ? header : input_query(request, "lastEventId");
}

bool input_query_integer(const struct request *request, const char *name, int64_t minimum,
                         int64_t *value, struct error *error)
{
    const char *text = input_query(request, name);
    if (!text)
        return true;
    char *end;
    *value = strtoll(text, &end, 10);
    return (!*end && *value >= minimum && *value < INT64_MAX) ||
           error_set(error, "invalid_request", "%s: must be a whole number from %" PRId64, name,
                     minimum);
}

bool input_query_boolean(const struct request *request, const char *name, bool *value,
                         struct error *error)
{
    const char *text = input_query(request, name);
    if (!text)
        return true;
    *value = text_equal(text, "true");
    return *value || text_equal(text, "false") ||
           error_set(error, "invalid_request", "%s: must be true or false", name);
}

bool input_query_range(const struct request *request, struct input_range *range,
                       struct error *error)
{
    *range = (struct input_range){0, INT64_MAX};
    return input_query_integer(request, "cursor", 0, &range->skip_count, error) &&
           input_query_integer(request, "limit", 1, &range->limit, error);
}

bool input_query_history(const struct request *request, bool *is_clients, struct error *error)
{
    const char *text = input_query(request, "history");
    *is_clients = text_equal(text, "client");
    return !text || *is_clients || error_set(error, "invalid_request", "history: must be client");
}
