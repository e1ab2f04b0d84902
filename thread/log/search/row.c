#include "log/search/row.h"

#include <string.h>

#include "base/json/json_build.h"
#include "base/memory.h"

static const char *const columns[] = {"updatedAt", "id", "agentId", "name", "owner", "createdAt"};

/* What a row has unless it says otherwise. Null says that it lacks the member. */
static cJSON *make_usual(void)
{
    return json_build("{archived: false, status: idle, lastTurn: {status: completed}}");
}

char *row_print(const cJSON *row, const char *terms)
{
    cJSON *stored = cJSON_CreateArray(), *others = json_copy(row), *usual = make_usual();
    json_append(stored, cJSON_CreateString(terms));
    for (size_t index = 0; index < COUNT_OF(columns); index++) {
        const cJSON *value = json_get(row, columns[index]);
        json_append(stored, value ? json_copy(value) : cJSON_CreateNull());
        json_remove(others, columns[index]);
    }
    JSON_EACH (member, usual) {
        const cJSON *value = json_get(row, member->string);
        if (!value)
            json_set(others, member->string, cJSON_CreateNull());
        else if (json_equal(value, member))
            json_remove(others, member->string);
    }
    if (!json_is_empty(others))
        json_append(stored, json_copy(others));
    char *text = json_print(stored);
    json_free(usual);
    json_free(others);
    json_free(stored);
    return text;
}

static void set_members(cJSON *row, const cJSON *members)
{
    JSON_EACH (member, cJSON_IsObject(members) ? members : NULL) {
        if (cJSON_IsNull(member))
            json_remove(row, member->string);
        else
            json_set_copy(row, member->string, member);
    }
}

static cJSON *expand(const cJSON *stored)
{
    cJSON *row = cJSON_CreateObject(), *usual = make_usual();
    /* A person who reads the list looks for the id first. */
    for (size_t count = 1; count <= COUNT_OF(columns); count++) {
        size_t index = count % COUNT_OF(columns);
        const cJSON *value = cJSON_GetArrayItem(stored, (int)index + 1);
        if (!cJSON_IsNull(value) || strcmp(columns[index], "name") == 0)
            json_set_copy(row, columns[index], value);
    }
    set_members(row, usual);
    set_members(row, cJSON_GetArrayItem(stored, COUNT_OF(columns) + 1));
    json_free(usual);
    return row;
}

cJSON *row_parse(const char *text)
{
    struct error error;
    cJSON *stored = text ? json_parse_stored(text, strlen(text), &error) : NULL;
    if (cJSON_IsObject(stored))
        return stored;
    cJSON *row = cJSON_GetArraySize(stored) > (int)COUNT_OF(columns) ? expand(stored) : NULL;
    json_free(stored);
    return row;
}

/* No term has anything that JSON escapes. */
const char *row_find_time(const char *text)
{
    const char *label = text[0] == '[' ? "\",\"" : "\"updatedAt\":\"";
    const char *start = strstr(text, label);
    return start ? start + strlen(label) : NULL;
}
