/* The attachments of one prompt, and the search for those that a provider refuses. Its refusal
 * seldom says which it means, so each further request withholds other ones. */
#pragma once

#include "effect/model/fit/attachment.h"
#include "effect/model/fit/refusal_cache.h"

/* A zeroed struct has none. */
struct attachments {
    struct list all;               /* struct attachment, in the prompt's order */
    struct list candidates;        /* those of them that the provider has to accept */
    struct list images;            /* those taken from `candidates` for a model without vision */
    size_t step;                   /* of the search */
    struct attachment *identified; /* the one that is proved bad if this request is accepted */
};

/* Moves the attachments out of the messages, where each leaves a mark. Those that the model has
 * refused before are withheld. */
void attachments_take(struct attachments *attachments, const struct list *messages,
                      content_builder *build, const struct refusal_cache *cache);

/* Puts the parts of effect/model/content.h in place of the marks, in copies of those messages. */
void attachments_place(const struct attachments *attachments, const struct list *messages);

/* Takes the next step of the search. Returns false once none is sent and so none is to blame. */
bool attachments_withhold(struct attachments *attachments, const char *refusal);

/* Withholds every image, outside the search. Returns false if none was being sent. */
bool attachments_withhold_images(struct attachments *attachments, const char *refusal);

/* True if the provider is asked to fetch one. */
bool attachments_have_url(const struct attachments *attachments);

/* For when the provider has accepted the request. `step_helped` if the search's last step is why.
 */
void attachments_remember(const struct attachments *attachments, struct refusal_cache *cache,
                          bool step_helped);

void attachments_free(struct attachments *attachments);
