#include "effect/model/openai/openai_chat_calls.h"

#include <stdlib.h>
#include <string.h>

#include "base/list.h"
#include "base/memory.h"
#include "base/text.h"

enum {
    NO_INDEX = -1
};

/* One entry of `tool_calls`. Servers write an absent id or name as "" too; here it is NULL. */
struct fragment {
    int64_t index;
    const char *id;
    const char *name;
    const char *arguments; /* never NULL */
};

struct streamed_call {
    int64_t index;
    char *id;
    char *name;    /* NULL until it arrives, and until then the call is not reported */
    size_t number; /* as reported */
    struct buffer arguments;
    cJSON *data;
    bool named_again; /* its name came alone once more, which may announce the next call */
};

struct openai_chat_calls {
    model_decoder_output *output;
    void *context;
    struct list calls;
    size_t reported_count;
    cJSON *unclaimed_extra; /* `extra_content` that came outside any call */
};

struct openai_chat_calls *openai_chat_calls_create(model_decoder_output *output, void *context)
{
    struct openai_chat_calls *calls = memory_allocate(sizeof *calls);
    calls->output = output;
    calls->context = context;
    return calls;
}

void openai_chat_calls_free(struct openai_chat_calls *calls)
{
    LIST_EACH (struct streamed_call, call, &calls->calls) {
        free(call->id);
        free(call->name);
        buffer_free(&call->arguments);
        json_free(call->data);
        free(call);
    }
    list_free(&calls->calls);
    json_free(calls->unclaimed_extra);
    free(calls);
}

static void report(const struct openai_chat_calls *calls, const struct streamed_call *call,
                   enum model_output_kind kind, const char *text)
{
    struct model_output output = {
        .kind = kind,
        .text = text,
        .call = call->number,
        .call_id = call->id,
        .data = kind == MODEL_CALL_DATA ? call->data : NULL,
    };
    if (call->name)
        calls->output(calls->context, &output);
}

static void append_arguments(const struct openai_chat_calls *calls, struct streamed_call *call,
                             const char *arguments)
{
    if (!arguments[0])
        return;
    buffer_append_string(&call->arguments, arguments);
    report(calls, call, MODEL_CALL_ARGUMENTS, arguments);
}

/* Gemini puts its thought signature here, and refuses the next request without it. */
static void set_extra(const struct openai_chat_calls *calls, struct streamed_call *call,
                      const cJSON *extra)
{
    if (!call->data)
        call->data = cJSON_CreateObject();
    json_set_copy(call->data, "extra_content", extra);
    report(calls, call, MODEL_CALL_DATA, NULL);
}

static void set_name(struct openai_chat_calls *calls, struct streamed_call *call, const char *name)
{
    call->name = memory_copy_string(name);
    call->number = calls->reported_count++;
    report(calls, call, MODEL_CALL, name);
    if (call->arguments.length)
        report(calls, call, MODEL_CALL_ARGUMENTS, call->arguments.data);
    if (call->data)
        report(calls, call, MODEL_CALL_DATA, NULL);
}

static bool has_whole_arguments(const struct streamed_call *call)
{
    struct error error;
    cJSON *parsed = json_parse_text(buffer_string(&call->arguments), &error);
    bool whole = parsed != NULL;
    json_free(parsed);
    return whole;
}

/* The latest call that agrees with whichever of `index` and `id` are given. */
static struct streamed_call *find_latest(const struct openai_chat_calls *calls, int64_t index,
                                         const char *id)
{
    for (size_t position = calls->calls.count; position-- > 0;) {
        struct streamed_call *call = list_at(&calls->calls, position);
        if ((index == NO_INDEX || call->index == index) &&
            (!id || !call->id || text_equal(call->id, id)))
            return call;
    }
    return NULL;
}

/* The call that the fragment's id and index point to, or NULL if they point to a new one. */
static struct streamed_call *find_call(const struct openai_chat_calls *calls,
                                       const struct fragment *fragment)
{
    struct streamed_call *call = find_latest(calls, fragment->index, fragment->id);
    if (call || fragment->name)
        return call;
    /* A fragment without a name seldom starts a call, so one mark that fits is enough. */
    call = find_latest(calls, NO_INDEX, fragment->id);
    return call ? call : find_latest(calls, fragment->index, NULL);
}

/* Some servers send each call once more, whole, at the end. It must not run twice. */
static bool repeats(const struct streamed_call *call, const struct fragment *fragment)
{
    return fragment->id && text_equal(call->id, fragment->id) &&
           text_equal(call->name, fragment->name) &&
           text_equal(call->arguments.data, fragment->arguments) && has_whole_arguments(call);
}

/* Tells the next call from more of this one, when both have the same id and index. A name does not
 * settle it, because some servers repeat that in every fragment. */
static bool follows(const struct streamed_call *call, const struct fragment *fragment)
{
    if (!call->name)
        return false;
    if (fragment->name && !text_equal(fragment->name, call->name))
        return true;
    bool opens_object = fragment->arguments[strspn(fragment->arguments, " \t\r\n")] == '{';
    return (fragment->name || call->named_again) && opens_object && has_whole_arguments(call);
}

static struct streamed_call *add_call(struct openai_chat_calls *calls, int64_t index)
{
    struct streamed_call *call = memory_allocate(sizeof *call);
    call->index = index;
    list_append(&calls->calls, call);
    return call;
}

/* Returns the call that took the fragment. `call` is the one that it points to, or NULL. */
static struct streamed_call *take_fragment(struct openai_chat_calls *calls,
                                           struct streamed_call *call,
                                           const struct fragment *fragment)
{
    if (call && repeats(call, fragment))
        return call;
    const char *name = fragment->name;
    if (call && follows(call, fragment)) {
        name = name ? name : call->name;
        call = NULL;
    }
    if (!call)
        call = add_call(calls, fragment->index);
    if (!call->id && !call->name)
        call->id = memory_copy_string(fragment->id);
    if (!call->name && name)
        set_name(calls, call, name);
    else
        call->named_again = name && !fragment->arguments[0];
    append_arguments(calls, call, fragment->arguments);
    return call;
}

static const char *get_filled_string(const cJSON *object, const char *key)
{
    const char *string = json_get_string(object, key);
    return string && string[0] ? string : NULL;
}

static void read_entry(struct openai_chat_calls *calls, const cJSON *entry, bool whole)
{
    const cJSON *function = json_get(entry, "function");
    const cJSON *arguments = json_get(function, "arguments");
    char *printed = arguments && !cJSON_IsString(arguments) ? json_print(arguments) : NULL;
    const char *text = printed ? printed : json_get_string(function, "arguments");
    struct fragment fragment = {
        .index = json_get_integer(entry, "index", NO_INDEX),
        .id = get_filled_string(entry, "id"),
        .name = get_filled_string(function, "name"),
        .arguments = text ? text : "",
    };
    struct streamed_call *call = whole ? NULL : find_call(calls, &fragment);
    if (fragment.id || fragment.name || fragment.arguments[0])
        call = take_fragment(calls, call, &fragment);
    free(printed);

    const cJSON *extra = json_get(entry, "extra_content");
    if (extra && call)
        set_extra(calls, call, extra);
    else if (extra)
        json_replace(&calls->unclaimed_extra, extra);
}

/* Of parallel calls, the first is the one that carries the signature. */
static void claim_extra(struct openai_chat_calls *calls)
{
    struct streamed_call *first = list_at(&calls->calls, 0);
    if (!first || !calls->unclaimed_extra)
        return;
    if (!first->data)
        set_extra(calls, first, calls->unclaimed_extra);
    json_replace(&calls->unclaimed_extra, NULL);
}

bool openai_chat_calls_read(struct openai_chat_calls *calls, const cJSON *delta, bool whole)
{
    JSON_EACH (entry, json_get(delta, "tool_calls")) {
        read_entry(calls, entry, whole);
        if (calls->calls.count > MODEL_CALLS_MAX)
            return false;
    }
    const cJSON *extra = json_get(delta, "extra_content");
    if (json_get(json_get(extra, "google"), "thought_signature"))
        json_replace(&calls->unclaimed_extra, extra);
    claim_extra(calls);
    return true;
}

size_t openai_chat_calls_count(const struct openai_chat_calls *calls)
{
    return calls->calls.count;
}

bool openai_chat_calls_are_whole(const struct openai_chat_calls *calls)
{
    LIST_EACH (struct streamed_call, call, &calls->calls)
        if (!call->name || !has_whole_arguments(call))
            return false;
    return true;
}

bool openai_chat_calls_close(struct openai_chat_calls *calls)
{
    if (calls->reported_count < calls->calls.count)
        return false;
    LIST_EACH (struct streamed_call, call, &calls->calls)
        if (!call->arguments.length)
            append_arguments(calls, call, "{}");
    return true;
}
