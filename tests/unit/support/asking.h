/* Puts a prompt to a model that has no provider behind it. JSON has ' for ". */
#pragma once

#include "effect/model/fit/negotiation.h"

/* Set `api`, and any of the settings and the prompt's plain members. */
struct asking {
    const struct model_api *api;
    struct http_model_settings settings;
    struct prompt prompt;
    struct refusal_cache cache;
    struct negotiation *negotiation;
    cJSON *schemas;
    struct buffer request; /* the latest */
    struct buffer notices;
};

/* A message as it is stored. Its id is "m" unless it has one. */
struct message *asking_add(struct asking *asking, const char *quoted);
void asking_add_tool(struct asking *asking, const char *name, const char *quoted_parameters);

/* Starts anew with the first request. */
void asking_start(struct asking *asking);

/* Returns false if no other request follows. */
bool asking_refuse(struct asking *asking, const char *cause);

/* Returns a line `code message: text` for each notice. */
const char *asking_accept(struct asking *asking);

bool asking_has(const struct asking *asking, const char *text);

/* `pointer` is a JSON Pointer into the request. Without `quoted`, it must lead nowhere. */
void asking_expect(const struct asking *asking, const char *pointer, const char *quoted);

void asking_free(struct asking *asking);
