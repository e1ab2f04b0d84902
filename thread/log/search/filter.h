/* Which rows of the list a request wants, and the terms under which the indexes have them.
 *
 * A term that starts with @ names a list in the order of activity, such as `@inbox`. Any other is
 * in the index `terms`, which a turn need not rewrite. Terms only narrow a search, so they may be
 * cut or hashed: filter_passes() has the last word. */
#pragma once

#include "base/list.h"
#include "core/state/scope.h"

enum filter_status {
    FILTER_ANY,
    FILTER_WAITING, /* for an answer to an interrupt */
    FILTER_RUNNING,
    FILTER_IDLE,
    FILTER_FAILED, /* in its latest turn */
};

/* A zeroed struct passes all but archived threads and sidebars. It borrows what it points to,
 * unless it came from filter_copy(). */
struct filter {
    struct scope scope;
    const char *agent; /* or NULL for all */
    enum filter_status status;
    const char *feedback; /* a rating that some message must have, or `any`; or NULL */
    bool includes_archived;
    bool includes_sidebars;
    const char *parent_id; /* for only that thread's sidebars, or NULL */
    const cJSON *metadata; /* a string for each member that must have that value; or NULL */
    struct list words;     /* of log/search/words.h: each must start a word of the name */
};

/* Returns a filter that owns what it points to, until filter_free(). */
struct filter filter_copy(const struct filter *filter);
void filter_free(struct filter *filter);

/* Sets `words`, for the caller to free with list_free_all(). Returns false if the text has none. */
bool filter_set_words(struct filter *filter, const char *text);

bool filter_passes(const struct filter *filter, const cJSON *row);

/* Appends texts (char), for the caller to free. Each starts a member of `terms` for every row that
 * passes. */
void filter_list_terms(const struct filter *filter, struct list *starts);

/* The row as it is stored, with its terms, for the caller to free. */
char *filter_print_row(const cJSON *row);
