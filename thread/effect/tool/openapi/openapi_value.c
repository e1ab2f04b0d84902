#include "effect/tool/openapi/openapi_value.h"

#include <stdlib.h>
#include <strings.h>

#include "base/memory.h"
#include "base/text.h"

struct rule {
    const char *key;
    cJSON_bool (*fits)(const cJSON *value);
    const char *expected;
};

/* Returns false if it is neither. */
static bool read_flag(const cJSON *value, bool *flag)
{
    static const char *const words[] = {"true", "false", "yes", "no", "on",
                                        "off",  "y",     "n",   "1",  "0"};
    char *text = json_print_bare(value);
    size_t index = 0;
    while (index < COUNT_OF(words) && strcasecmp(words[index], text) != 0)
        index++;
    free(text);
    *flag = index % 2 == 0;
    return index < COUNT_OF(words);
}

bool openapi_value_flag(const cJSON *part, const char *key, bool fallback)
{
    const cJSON *value = json_get(part, key);
    bool flag;
    return value && read_flag(value, &flag) ? flag : fallback;
}

cJSON *openapi_value_as(const cJSON *value, const char *type)
{
    bool flag;
    if (text_equal(type, "boolean") && read_flag(value, &flag))
        return cJSON_CreateBool(flag);
    if (!text_equal(type, "string") || !(cJSON_IsNumber(value) || cJSON_IsBool(value)))
        return json_copy(value);
    char *text = json_print(value);
    cJSON *string = cJSON_CreateString(text);
    free(text);
    return string;
}

static cJSON_bool is_flag(const cJSON *value)
{
    bool flag;
    return read_flag(value, &flag);
}

static bool check(const cJSON *part, const char *name, const struct rule *rules,
                  struct error *error)
{
    for (const struct rule *rule = rules; rule->key; rule++) {
        const cJSON *value = json_get(part, rule->key);
        if (value && !rule->fits(value))
            return error_set(error, "invalid_configuration", "%s: \"%s\" must be %s", name,
                             rule->key, rule->expected);
    }
    return true;
}

/* Tools that write JSON often cannot tell an empty list from an empty mapping. */
static cJSON_bool is_list(const cJSON *value)
{
    return cJSON_IsArray(value) || json_is_empty(value);
}

static cJSON_bool is_mapping(const cJSON *value)
{
    return cJSON_IsObject(value) || json_is_empty(value);
}

bool openapi_value_check(const cJSON *part, const char *name, struct error *error)
{
    static const struct rule rules[] = {
        {"required", is_flag, "true or false"}, {"explode", is_flag, "true or false"},
        {"style", cJSON_IsString, "a string"},  {"parameters", is_list, "a list"},
        {"servers", is_list, "a list"},         {"content", is_mapping, "a mapping"},
        {"encoding", is_mapping, "a mapping"},  {0},
    };
    if (!is_mapping(part))
        return error_set(error, "invalid_configuration", "%s: must be a mapping", name);
    return check(part, name, rules, error);
}

bool openapi_value_check_schema(const cJSON *schema, struct error *error)
{
    static const struct rule rules[] = {
        {"nullable", is_flag, "true or false"},
        {"readOnly", is_flag, "true or false"},
        {0},
    };
    return check(schema, schema->string ? schema->string : "a schema", rules, error);
}
