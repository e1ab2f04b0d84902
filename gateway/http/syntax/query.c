#include "gateway/http/syntax/query.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"

/* What is not valid percent-encoded text stands for itself, as it does in a browser. */
static char *decode(const char *encoded)
{
    struct buffer text = {0};
    if (!text_percent_decode(&text, encoded, strlen(encoded))) {
        buffer_truncate(&text, 0);
        text_from_bytes(&text, encoded, strlen(encoded));
    }
    return buffer_take(&text);
}

static void add_parameter(cJSON *parameters, char *pair)
{
    char *name = decode(strsep(&pair, "="));
    char *value = decode(pair ? pair : "");
    json_set(parameters, name,
             json_member(parameters, name) ? cJSON_CreateNull() : cJSON_CreateString(value));
    free(value);
    free(name);
}

cJSON *http_query_parse(const char *target)
{
    cJSON *parameters = cJSON_CreateObject();
    char *copy = memory_copy_string(target), *rest = copy;
    for (char *plus = copy; (plus = strchr(plus, '+'));)
        *plus = ' ';
    strsep(&rest, "?");
    for (char *pair; (pair = strsep(&rest, "&"));) {
        if (*pair)
            add_parameter(parameters, pair);
    }
    free(copy);
    return parameters;
}
