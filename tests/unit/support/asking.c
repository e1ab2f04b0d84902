#include "asking.h"

#include <stdlib.h>
#include <string.h>

#include "base/json/json_pointer.h"
#include "base/memory.h"
#include "test.h"

struct message *asking_add(struct asking *asking, const char *quoted)
{
    struct error error;
    cJSON *json = test_json(quoted);
    if (!json_get(json, "id"))
        json_set_string(json, "id", "m");
    struct message *message = message_parse(json, MESSAGE_STORED, &error);
    assert_non_null(message);
    list_append(&asking->prompt.messages, message);
    json_free(json);
    return message;
}

void asking_add_tool(struct asking *asking, const char *name, const char *quoted_parameters)
{
    cJSON *parameters = test_json(quoted_parameters);
    if (!asking->schemas)
        asking->schemas = cJSON_CreateObject();
    json_set(asking->schemas, name, parameters);
    struct prompt_tool *tool = memory_allocate(sizeof *tool);
    *tool = (struct prompt_tool){parameters->string, "Does it.", parameters};
    list_append(&asking->prompt.tools, tool);
}

static void write_request(struct asking *asking)
{
    buffer_truncate(&asking->request, 0);
    negotiation_write_request(asking->negotiation, &asking->request);
}

void asking_start(struct asking *asking)
{
    if (asking->negotiation)
        negotiation_free(asking->negotiation);
    asking->settings.url = "http://a.test";
    asking->settings.name = asking->settings.name ? asking->settings.name : "m";
    asking->negotiation =
        negotiation_create(asking->api, &asking->settings, &asking->cache, &asking->prompt);
    write_request(asking);
}

bool asking_refuse(struct asking *asking, const char *cause)
{
    struct model_refusal refusal = {.status = 400};
    buffer_append_string(&refusal.cause, cause);
    bool has_another = negotiation_revise(asking->negotiation, &refusal, cause);
    buffer_free(&refusal.cause);
    write_request(asking);
    return has_another;
}

static void on_notice(void *notices, const struct model_output *output)
{
    assert_int_equal(output->kind, MODEL_NOTICE);
    buffer_format(notices, "%s %s: %s\n", output->code,
                  output->message_id ? output->message_id : "-", output->text);
}

const char *asking_accept(struct asking *asking)
{
    buffer_truncate(&asking->notices, 0);
    negotiation_conclude(asking->negotiation, on_notice, &asking->notices);
    return buffer_string(&asking->notices);
}

bool asking_has(const struct asking *asking, const char *text)
{
    return strstr(asking->request.data, text) != NULL;
}

void asking_expect(const struct asking *asking, const char *pointer, const char *quoted)
{
    struct error error;
    cJSON *body = json_parse(asking->request.data, asking->request.length, &error);
    const cJSON *found = body;
    for (const char *rest = pointer; *rest;) {
        struct buffer token = {0};
        rest = json_pointer_next(rest, &token);
        found = cJSON_IsArray(found) ? cJSON_GetArrayItem(found, (int)strtol(token.data, NULL, 10))
                                     : json_member(found, token.data);
        buffer_free(&token);
    }
    cJSON *expected = quoted ? test_json(quoted) : NULL;
    if (!json_equal(found, expected))
        fail_msg("%s has at %s: %s", asking->api->name, pointer, json_print(found));
    json_free(expected);
    json_free(body);
}

void asking_free(struct asking *asking)
{
    negotiation_free(asking->negotiation);
    message_list_free(&asking->prompt.messages);
    prompt_free(&asking->prompt);
    refusal_cache_free(&asking->cache);
    json_free(asking->schemas);
    buffer_free(&asking->request);
    buffer_free(&asking->notices);
}
