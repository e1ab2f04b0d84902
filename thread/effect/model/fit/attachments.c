#include "effect/model/fit/attachments.h"

#include "base/memory.h"
#include "base/text.h"
#include "effect/model/request.h"

enum {
    SINGLE_STEPS = 4
};

static bool is_text(const cJSON *part)
{
    return text_equal(json_get_string(part, "type"), "text");
}

/* The message counts, so that whoever attaches a thing again gets a new try. */
static uint64_t digest_of(const struct attachment *attachment)
{
    return model_request_digest(attachment->message_id, attachment->value.data);
}

static void add(struct attachments *attachments, struct attachment *attachment,
                const struct refusal_cache *cache)
{
    list_append(&attachments->all, attachment);
    if (attachment->fault || attachment->kind == CONTENT_TEXT)
        return;
    const struct cached_refusal *entry =
        cache->entries.count ? refusal_cache_find(cache, digest_of(attachment)) : NULL;
    if (entry && entry->cause)
        attachment->refusal = memory_copy_string(entry->cause);
    else
        list_append(&attachments->candidates, attachment);
}

void attachments_take(struct attachments *attachments, const struct list *messages,
                      content_builder *build, const struct refusal_cache *cache)
{
    LIST_EACH (struct message, message, messages) {
        JSON_EACH (part, message->parts) {
            if (is_text(part))
                continue;
            add(attachments, attachment_create(message->id, part, build), cache);
            json_remove((cJSON *)part, "source");
        }
    }
}

void attachments_place(const struct attachments *attachments, const struct list *messages)
{
    size_t count = 0;
    LIST_EACH (struct message, message, messages) {
        cJSON *parts = message->parts ? cJSON_CreateArray() : NULL;
        JSON_EACH (part, message->parts)
            json_append(parts, is_text(part)
                                   ? json_copy(part)
                                   : attachment_to_part(list_at(&attachments->all, count++)));
        json_free(message->parts);
        message->parts = parts;
    }
}

/* The steps lose ever more. First each of the newest is withheld alone. Then all but inline images,
 * which is what most servers take. Then all but the newest half, quarter and so on, so that bad old
 * ones never cost a new one. `age` is 0 for the newest. */
static bool is_withheld(const struct attachment *attachment, size_t age, size_t count, size_t step)
{
    if (step < SINGLE_STEPS)
        return age == step;
    if (step == SINGLE_STEPS)
        return attachment->kind != CONTENT_IMAGE || !attachment->mime_type;
    return age >= count >> (step - SINGLE_STEPS);
}

bool attachments_withhold(struct attachments *attachments, const char *refusal)
{
    size_t count = attachments->candidates.count;
    size_t step = attachments->step;
    if (!count || (step > SINGLE_STEPS && count >> (step - SINGLE_STEPS - 1) == 0))
        return false;
    attachments->step++;

    size_t withheld_count = 0;
    for (size_t age = 0; age < count; age++) {
        struct attachment *attachment = list_at(&attachments->candidates, count - 1 - age);
        bool withheld = is_withheld(attachment, age, count, step);
        memory_replace_string(&attachment->refusal, withheld ? refusal : NULL);
        withheld_count += withheld;
        if (withheld)
            attachments->identified = attachment;
    }
    /* The last step follows a request that had only the newest. */
    if (withheld_count > 1)
        attachments->identified = withheld_count == count && step > SINGLE_STEPS
                                      ? list_last(&attachments->candidates)
                                      : NULL;
    return true;
}

bool attachments_withhold_images(struct attachments *attachments, const char *refusal)
{
    struct list others = {0};
    bool was_sent = false;
    LIST_EACH (struct attachment, attachment, &attachments->candidates) {
        bool is_image = attachment->kind == CONTENT_IMAGE;
        was_sent = was_sent || (is_image && !attachment->refusal);
        list_append(is_image ? &attachments->images : &others, attachment);
        if (is_image)
            memory_replace_string(&attachment->refusal, refusal);
    }
    list_free(&attachments->candidates);
    attachments->candidates = others;
    return was_sent;
}

bool attachments_have_url(const struct attachments *attachments)
{
    LIST_EACH (const struct attachment, attachment, &attachments->candidates)
        if (!attachment->mime_type)
            return true;
    return false;
}

static void remember(const struct attachment *attachment, struct refusal_cache *cache)
{
    refusal_cache_add(cache, digest_of(attachment), (struct workarounds){0}, attachment->refusal);
}

void attachments_remember(const struct attachments *attachments, struct refusal_cache *cache,
                          bool step_helped)
{
    LIST_EACH (const struct attachment, image, &attachments->images)
        remember(image, cache);
    if (step_helped && attachments->identified)
        remember(attachments->identified, cache);
}

void attachments_free(struct attachments *attachments)
{
    LIST_EACH (struct attachment, attachment, &attachments->all)
        attachment_free(attachment);
    list_free(&attachments->all);
    list_free(&attachments->candidates);
    list_free(&attachments->images);
    *attachments = (struct attachments){0};
}
