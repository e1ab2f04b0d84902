#include "effect/model/fit/negotiation.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"
#include "core/agent/model/prompt_size.h"
#include "effect/model/fit/attachments.h"
#include "effect/model/fit/names.h"
#include "effect/model/fit/order.h"
#include "effect/model/fit/signatures.h"
#include "effect/model/fit/tool_list.h"
#include "effect/model/request.h"

enum {
    NAMED_TOOLS_MAX = 10,     /* in a notice */
    MESSAGE_COST_BYTES = 512, /* writing a message takes as long as writing this much text */
};

struct negotiation {
    const struct model_api *api;
    struct http_model_settings settings; /* owns `name` and `options` */
    struct refusal_cache *cache;
    struct buffer source;   /* as in effect/model/fit/signatures.h */
    struct table originals; /* as in effect/model/fit/names.h */

    /* The prompt, until it is accepted. */
    struct buffer system;
    size_t stable_bytes;
    struct list messages;
    bool has_summary;
    struct attachments attachments;
    cJSON *tools;
    bool forbids_tools;
    cJSON *output;

    struct workarounds workarounds;
    uint64_t refused[NEGOTIATION_REQUESTS_MAX]; /* digests of requests */
    size_t refused_count;
    unsigned latest;   /* the workaround that made this request, or 0 */
    bool has_withheld; /* or else it was a step of the search for attachments */
    bool may_pass;     /* the last refusal was a server's own failure, which proves nothing */
};

static void copy_messages(struct list *copies, const struct list *messages)
{
    LIST_EACH (const struct message, message, messages)
        list_append(copies, message_copy(message));
}

/* What the operator has set stays, and its refusal is reported. */
static void remove_refused_members(const struct negotiation *negotiation, cJSON *body)
{
    static const struct {
        enum workaround workaround;
        const char *key;
    } members[] = {{WORKAROUND_NO_STREAM_OPTIONS, "stream_options"},
                   {WORKAROUND_NO_INCLUDE, "include"}};
    for (size_t index = 0; index < COUNT_OF(members); index++)
        if ((negotiation->workarounds.flags & members[index].workaround) &&
            !json_member(negotiation->settings.options, members[index].key))
            json_remove(body, members[index].key);
}

void negotiation_write_request(const struct negotiation *negotiation, struct buffer *request)
{
    unsigned workarounds = negotiation->workarounds.flags;
    struct prompt prompt = {
        .stable_bytes = negotiation->stable_bytes,
        .has_summary = negotiation->has_summary,
        .forbids_tools = negotiation->forbids_tools,
        .output = workarounds & WORKAROUND_NO_FORMAT ? NULL : negotiation->output,
    };
    buffer_append_string(&prompt.system, buffer_string(&negotiation->system));
    cJSON *offered = tool_list_fit(&prompt, negotiation->tools, &negotiation->workarounds);
    copy_messages(&prompt.messages, &negotiation->messages);
    attachments_place(&negotiation->attachments, &prompt.messages);
    signatures_fit(&prompt.messages, negotiation->source.data, workarounds);
    names_fit_call_ids(&prompt.messages, negotiation->api, workarounds & WORKAROUND_SHORT_IDS);
    order_fit(&prompt, workarounds);

    cJSON *body = negotiation->api->build_request(&negotiation->settings, &prompt);
    message_list_free(&prompt.messages);
    prompt_free(&prompt);
    json_free(offered);
    remove_refused_members(negotiation, body);
    json_write(request, body);
    json_free(body);
}

size_t negotiation_request_cost_bytes(const struct negotiation *negotiation)
{
    size_t bytes = negotiation->system.length;
    LIST_EACH (const struct message, message, &negotiation->messages)
        bytes += MESSAGE_COST_BYTES + prompt_size_of_message(message);
    LIST_EACH (const struct attachment, attachment, &negotiation->attachments.all)
        bytes += attachment->value.length;
    return bytes;
}

static uint64_t digest_of_tools(const struct negotiation *negotiation)
{
    char *text = json_print(negotiation->tools);
    uint64_t digest = model_request_digest("", text);
    free(text);
    return digest;
}

static void apply_cached(struct negotiation *negotiation)
{
    const struct refusal_cache *cache = negotiation->cache;
    const struct cached_refusal *entry =
        cache->entries.count ? refusal_cache_find(cache, digest_of_tools(negotiation)) : NULL;
    if (entry)
        negotiation->workarounds = entry->workarounds;
    negotiation->workarounds.flags |= cache->workarounds;
    /* Only the name tells whose a signature without a source is. */
    if (strcasestr(negotiation->settings.name, "gemini"))
        negotiation->workarounds.flags |= WORKAROUND_SIGNED_CALLS;
}

/* The query is left out, since it may hold a key. */
static void write_source(struct buffer *source, const struct http_model_settings *settings)
{
    char *place = memory_require(strndup(settings->url, strcspn(settings->url, "?")));
    buffer_append_hexadecimal(source, model_request_digest(place, settings->name));
    free(place);
}

struct negotiation *negotiation_create(const struct model_api *api,
                                       const struct http_model_settings *settings,
                                       struct refusal_cache *cache, const struct prompt *prompt)
{
    struct negotiation *negotiation = memory_allocate(sizeof *negotiation);
    *negotiation = (struct negotiation){
        .api = api,
        .settings = {.name = memory_copy_string(settings->name),
                     .options = json_copy(settings->options),
                     .send_reasoning = settings->send_reasoning},
        .cache = cache,
        .stable_bytes = prompt->stable_bytes,
        .has_summary = prompt->has_summary,
        .tools = tool_list_copy(prompt),
        .forbids_tools = prompt->forbids_tools,
        .output = json_copy(prompt->output),
    };
    write_source(&negotiation->source, settings);
    buffer_append_string(&negotiation->system, buffer_string(&prompt->system));
    copy_messages(&negotiation->messages, &prompt->messages);
    attachments_take(&negotiation->attachments, &negotiation->messages, api->build_part, cache);
    names_fit_tools(negotiation->tools, &negotiation->messages, &negotiation->originals);
    apply_cached(negotiation);
    return negotiation;
}

static void free_prompt(struct negotiation *negotiation)
{
    buffer_free(&negotiation->system);
    message_list_free(&negotiation->messages);
    attachments_free(&negotiation->attachments);
    json_replace(&negotiation->tools, NULL);
    json_replace(&negotiation->output, NULL);
}

void negotiation_free(struct negotiation *negotiation)
{
    free_prompt(negotiation);
    free((char *)negotiation->settings.name);
    json_free((cJSON *)negotiation->settings.options);
    buffer_free(&negotiation->source);
    table_free_all(&negotiation->originals, free);
    free(negotiation);
}

static uint64_t digest_of_request(const struct negotiation *negotiation)
{
    struct buffer request = {0};
    negotiation_write_request(negotiation, &request);
    uint64_t digest = model_request_digest("", request.data);
    buffer_free(&request);
    return digest;
}

static bool has_new_request(const struct negotiation *negotiation)
{
    uint64_t digest = digest_of_request(negotiation);
    for (size_t index = 0; index < negotiation->refused_count; index++)
        if (negotiation->refused[index] == digest)
            return false;
    return true;
}

/* Makes them in order, until one changes the request. */
static bool try_workarounds(struct negotiation *negotiation, unsigned candidates)
{
    candidates &= ~negotiation->workarounds.flags | WORKAROUND_FEWER_TOOLS;
    for (unsigned workaround = 1; workaround <= candidates; workaround <<= 1) {
        if (!(candidates & workaround))
            continue;
        workarounds_add(&negotiation->workarounds, (enum workaround)workaround,
                        (size_t)cJSON_GetArraySize(negotiation->tools));
        if (has_new_request(negotiation)) {
            negotiation->latest = workaround;
            return true;
        }
    }
    return false;
}

static bool try_withholding(struct negotiation *negotiation, const char *message)
{
    while (attachments_withhold(&negotiation->attachments, message)) {
        if (has_new_request(negotiation)) {
            negotiation->has_withheld = true;
            return true;
        }
    }
    return false;
}

static bool try_for_cause(struct negotiation *negotiation, const char *cause, bool blames_request,
                          const char *message)
{
    if (try_workarounds(negotiation, workarounds_for_cause(cause)))
        return true;
    switch (workarounds_blame(cause)) {
    case BLAME_ALL_IMAGES:
        return attachments_withhold_images(&negotiation->attachments, message) ||
               try_withholding(negotiation, message);
    case BLAME_ATTACHMENT:
        return try_withholding(negotiation, message);
    case BLAME_SERVER:
        /* A passing failure must not cost the user an attachment. */
        if (negotiation->refused_count == 1)
            return negotiation->attachments.candidates.count > 0;
        return try_withholding(negotiation, message);
    case BLAME_SETTINGS:
        return false;
    case BLAME_UNKNOWN:
        break;
    }
    if (!blames_request)
        return false;
    bool alternates = try_workarounds(negotiation, WORKAROUND_ALTERNATION);
    negotiation->latest = 0; /* a guess is not to be kept for other threads */
    return alternates || try_withholding(negotiation, message);
}

bool negotiation_revise(struct negotiation *negotiation, const struct model_refusal *refusal,
                        const char *message)
{
    int status = refusal->status;
    bool blames_request = status == 400 || status == 415 || status == 422;
    /* Some servers fail on a template or an image with 500, and OpenRouter says 404 of an input
     * that no endpoint takes. There only the words can tell. */
    if (!blames_request && status != 404 && status != 500)
        return false;
    negotiation->refused[negotiation->refused_count++] = digest_of_request(negotiation);
    negotiation->latest = 0;
    negotiation->has_withheld = false;
    negotiation->may_pass = status == 500;
    return negotiation->refused_count < NEGOTIATION_REQUESTS_MAX &&
           try_for_cause(negotiation, buffer_string(&refusal->cause), blames_request, message);
}

/* Only the last change is known to have helped. Not even that is, beside a URL: whoever serves it
 * decides whether a request is refused, and has a hand in the words. */
static void remember(const struct negotiation *negotiation)
{
    struct refusal_cache *cache = negotiation->cache;
    attachments_remember(&negotiation->attachments, cache,
                         negotiation->has_withheld && !negotiation->may_pass);
    if (negotiation->may_pass || attachments_have_url(&negotiation->attachments))
        return;
    cache->workarounds |= negotiation->latest & WORKAROUNDS_OF_MODEL;
    if (negotiation->latest & WORKAROUNDS_OF_TOOLS) {
        struct workarounds workarounds = negotiation->workarounds;
        workarounds.flags &= WORKAROUNDS_OF_TOOLS;
        refusal_cache_add(cache, digest_of_tools(negotiation), workarounds, NULL);
    }
}

static const char *original_name(const struct negotiation *negotiation, const char *name)
{
    const char *original = table_get(&negotiation->originals, name);
    return original ? original : name;
}

/* Returns NULL if all were offered. */
static char *tools_notice(const struct negotiation *negotiation)
{
    struct list names = {0};
    struct buffer text = {0};
    tool_list_left_out(&names, negotiation->tools, &negotiation->workarounds);
    if (!names.count)
        return NULL;
    buffer_format(&text,
                  "The model's provider takes fewer tools than there are, so %zu were left out",
                  names.count);
    for (size_t index = 0; index < names.count && index < NAMED_TOOLS_MAX; index++)
        buffer_format(&text, "%s %s", index ? "," : ":",
                      original_name(negotiation, list_at(&names, index)));
    buffer_append_string(&text, names.count > NAMED_TOOLS_MAX ? " and others." : ".");
    list_free(&names);
    return buffer_take(&text);
}

/* Frees `text`, and says nothing if that is NULL. */
static void notify(model_decoder_output *output, void *context, const char *code,
                   const char *message_id, char *text)
{
    if (text)
        output(context,
               &(struct model_output){MODEL_NOTICE, text, .code = code, .message_id = message_id});
    free(text);
}

void negotiation_conclude(struct negotiation *negotiation, model_decoder_output *output,
                          void *context)
{
    remember(negotiation);
    LIST_EACH (const struct attachment, attachment, &negotiation->attachments.all)
        notify(output, context, "attachment_left_out", attachment->message_id,
               attachment_notice(attachment));
    const struct list *messages = &negotiation->messages;
    for (size_t index = 0; index < messages->count; index++)
        if (order_leaves_out(messages, negotiation->has_summary, index,
                             negotiation->workarounds.flags))
            notify(output, context, "message_left_out",
                   ((struct message *)list_at(messages, index))->id,
                   memory_copy_string("The model was not given a message: the provider's content "
                                      "filter refused the request that had it."));
    notify(output, context, "tools_left_out", NULL, tools_notice(negotiation));
    free_prompt(negotiation);
}

void negotiation_relay(const struct negotiation *negotiation, const struct model_output *given,
                       model_decoder_output *output, void *context)
{
    struct model_output relayed = *given;
    cJSON *data = given->data ? signatures_mark(given->data, negotiation->source.data) : NULL;
    relayed.data = data;
    if (given->kind == MODEL_CALL)
        relayed.text = original_name(negotiation, given->text);
    output(context, &relayed);
    json_free(data);
}
