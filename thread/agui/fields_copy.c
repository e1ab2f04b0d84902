#include "agui/fields.h"

void fields_copy(cJSON **copy, const cJSON *object, const struct field *fields)
{
    for (const struct field *field = fields; field->name; field++) {
        const cJSON *value =
            field->required ? json_member(object, field->name) : json_get(object, field->name);
        if (value && !*copy)
            *copy = cJSON_CreateObject();
        json_set_copy(*copy, field->name, value);
    }
}
