#include "agui/fields.h"

#include <inttypes.h>
#include <string.h>

#include "agui/parts.h"
#include "base/limits.h"
#include "base/memory.h"
#include "base/text.h"

static bool invalid(struct error *error, const char *problem)
{
    return error_set(error, "invalid_request", ": %s", problem);
}

static bool check_part(const cJSON *part, struct error *error)
{
    if (!fields_check(part, parts_shared_fields, error) ||
        !fields_check(part, parts_own_fields(part), error))
        return false;
    const struct field *fields = parts_source_fields(part);
    return !fields || fields_check(json_get(part, "source"), fields, error) ||
           error_prefix(error, ".source");
}

static bool check_content(const cJSON *content, struct error *error)
{
    if (!cJSON_IsString(content) && !cJSON_IsArray(content))
        return invalid(error, "must be a string or an array of parts");
    size_t index = 0;
    JSON_EACH (part, content) {
        if (!check_part(part, error))
            return error_prefix(error, "[%zu]", index);
        index++;
    }
    return true;
}

static bool check_id(const cJSON *id, struct error *error)
{
    if (!cJSON_IsString(id))
        return invalid(error, "must be a string");
    if (!id->valuestring[0])
        return invalid(error, "must not be empty");
    return strlen(id->valuestring) <= FIELD_ID_BYTES_MAX ||
           error_set(error, "invalid_request",
                     ": must be at most %d bytes long (the ceiling of limits.idLength)",
                     FIELD_ID_BYTES_MAX);
}

static bool check_field(const cJSON *object, const struct field *field, struct error *error)
{
    const cJSON *value = json_get(object, field->name);
    if (!value) {
        bool null_is_data = field->type == FIELD_ANY && json_member(object, field->name);
        return !field->required || null_is_data || invalid(error, "is required");
    }
    switch (field->type) {
    case FIELD_ANY:
        break;
    case FIELD_STRING:
        return cJSON_IsString(value) || invalid(error, "must be a string");
    case FIELD_ID:
        return check_id(value, error);
    case FIELD_BOOLEAN:
        return cJSON_IsBool(value) || invalid(error, "must be true or false");
    case FIELD_INTEGER:
        return json_get_integer(object, field->name, INT64_MIN) != INT64_MIN ||
               invalid(error, "must be an integer");
    case FIELD_OBJECT:
        return cJSON_IsObject(value) || invalid(error, "must be an object");
    case FIELD_ARRAY:
        return cJSON_IsArray(value) || invalid(error, "must be an array");
    case FIELD_CONTENT:
        return check_content(value, error);
    }
    return true;
}

bool fields_check(const cJSON *object, const struct field *fields, struct error *error)
{
    if (!cJSON_IsObject(object))
        return invalid(error, "must be an object");
    for (const struct field *field = fields; field->name; field++)
        if (!check_field(object, field, error))
            return error_prefix(error, ".%s", field->name);
    return true;
}

bool fields_check_each(const cJSON *array, const struct field *fields, struct error *error)
{
    size_t index = 0;
    JSON_EACH (element, array) {
        if (!fields_check(element, fields, error))
            return error_prefix(error, "[%zu]", index);
        index++;
    }
    return true;
}

bool fields_check_id_length(const char *id, struct error *error)
{
    return !id || strlen(id) <= (size_t)limits.id_bytes ||
           error_set(error, "invalid_request",
                     ": must be at most %" PRId64 " bytes long (limits.idLength)", limits.id_bytes);
}

bool fields_check_id_lengths(const cJSON *body, struct error *error)
{
    static const char *const names[] = {"threadId", "runId", "id"};
    for (size_t index = 0; index < COUNT_OF(names); index++)
        if (!fields_check_id_length(json_get_string(body, names[index]), error))
            return error_prefix(error, ".%s", names[index]);

    size_t index = 0;
    JSON_EACH (message, json_get(body, "messages")) {
        if (text_equal(json_get_string(message, "role"), "user") &&
            !fields_check_id_length(json_get_string(message, "id"), error))
            return error_prefix(error, ".messages[%zu].id", index);
        index++;
    }
    return true;
}

void fields_root_error(struct error *error)
{
    if (error->message[0] == '.')
        memmove(error->message, error->message + 1, strlen(error->message));
    else
        error_prefix(error, "the body");
}
