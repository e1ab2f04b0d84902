#include "log/search/filter.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "base/memory.h"
#include "base/text.h"
#include "log/keys.h"
#include "log/search/row.h"
#include "log/search/words.h"

enum {
    TERM_WORD_BYTES_MAX = 8 /* search.lua counts on it */
};

struct filter filter_copy(const struct filter *filter)
{
    struct filter copy = *filter;
    copy.scope = scope_copy(&filter->scope);
    copy.agent = memory_copy_string(filter->agent);
    copy.feedback = memory_copy_string(filter->feedback);
    copy.parent_id = memory_copy_string(filter->parent_id);
    copy.metadata = json_copy(filter->metadata);
    copy.words = (struct list){0};
    LIST_EACH (const char, word, &filter->words)
        list_append(&copy.words, memory_copy_string(word));
    return copy;
}

void filter_free(struct filter *filter)
{
    scope_free(&filter->scope);
    free((char *)filter->agent);
    free((char *)filter->feedback);
    free((char *)filter->parent_id);
    json_free((cJSON *)filter->metadata);
    list_free_all(&filter->words);
}

bool filter_set_words(struct filter *filter, const char *text)
{
    words_split(&filter->words, text);
    return filter->words.count > 0;
}

static bool has_status(const cJSON *row, enum filter_status status)
{
    switch (status) {
    case FILTER_WAITING:
        return json_get(row, "interrupts") != NULL;
    case FILTER_RUNNING:
        return text_equal(json_get_string(row, "status"), "running");
    case FILTER_IDLE:
        return text_equal(json_get_string(row, "status"), "idle");
    case FILTER_FAILED:
        return text_equal(json_get_string(json_get(row, "lastTurn"), "status"), "failed");
    default:
        return true;
    }
}

static bool has_feedback(const cJSON *row, const char *wanted)
{
    const cJSON *counts = json_get(row, "feedback");
    return !wanted || (text_equal(wanted, "any") ? counts : json_get(counts, wanted));
}

/* As a query spells it, for the caller to free. Returns NULL for what no query can name. */
static char *print_value(const cJSON *value)
{
    return value && !cJSON_IsObject(value) && !cJSON_IsArray(value) ? json_print_bare(value) : NULL;
}

static bool has_metadata(const cJSON *row, const cJSON *wanted)
{
    bool has_all = true;
    JSON_EACH (member, wanted) {
        char *value = print_value(json_get(json_get(row, "metadata"), member->string));
        has_all &= text_equal(value, member->valuestring);
        free(value);
    }
    return has_all;
}

static void split_name(struct list *words, const cJSON *row)
{
    const char *name = json_get_string(row, "name");
    words_split(words, name ? name : "");
}

static bool starts_one_of(const char *start, const struct list *words)
{
    LIST_EACH (const char, word, words) {
        if (strncmp(word, start, strlen(start)) == 0)
            return true;
    }
    return false;
}

static bool has_words(const cJSON *row, const struct list *wanted)
{
    struct list words = {0};
    if (wanted->count)
        split_name(&words, row);
    bool has_all = true;
    LIST_EACH (const char, start, wanted)
        has_all &= starts_one_of(start, &words);
    list_free_all(&words);
    return has_all;
}

static bool has_parent(const struct filter *filter, const cJSON *row)
{
    const char *parent_id = json_get_string(row, "parentId");
    return filter->parent_id ? text_equal(filter->parent_id, parent_id)
                             : filter->includes_sidebars || !parent_id;
}

bool filter_passes(const struct filter *filter, const cJSON *row)
{
    return has_parent(filter, row) &&
           (filter->includes_archived || !json_get_boolean(row, "archived", false)) &&
           (!filter->agent || text_equal(filter->agent, json_get_string(row, "agentId"))) &&
           scope_has(&filter->scope, json_get_string(row, "owner"),
                     json_get_string(row, "tenant")) &&
           has_status(row, filter->status) && has_metadata(row, filter->metadata) &&
           has_feedback(row, filter->feedback) && has_words(row, &filter->words);
}

/* Nearly all threads are idle, so the list itself serves for those. */
static void add_status_term(struct list *terms, enum filter_status status)
{
    if (status == FILTER_RUNNING || status == FILTER_FAILED)
        list_append(terms, memory_copy_string(status == FILTER_RUNNING ? "r" : "f"));
}

/* That of `any` is the start of the others. */
static void add_feedback_term(struct list *terms, const char *rating)
{
    if (rating)
        list_append(terms, memory_format("v%.1s", text_equal(rating, "any") ? "" : rating));
}

static void add_metadata_terms(struct list *terms, const cJSON *metadata)
{
    JSON_EACH (member, metadata) {
        char *value = print_value(member);
        if (!value)
            continue;
        uint64_t hash = hash_bytes(HASH_START, member->string, strlen(member->string) + 1);
        hash = hash_bytes(hash, value, strlen(value));
        list_append(terms, memory_format("m%08" PRIx32, (uint32_t)hash));
        free(value);
    }
}

static void add_parent_term(struct list *terms, const char *parent_id)
{
    if (parent_id)
        list_append(terms, memory_format("p%08" PRIx32, (uint32_t)hash_bytes(HASH_START, parent_id,
                                                                             strlen(parent_id))));
}

static void add_word_terms(struct list *terms, const struct list *words)
{
    LIST_EACH (const char, word, words)
        list_append(terms, memory_format("w%.*s", (int)text_fit(word, TERM_WORD_BYTES_MAX), word));
}

void filter_list_terms(const struct filter *filter, struct list *starts)
{
    add_status_term(starts, filter->status);
    add_feedback_term(starts, filter->feedback);
    add_metadata_terms(starts, filter->metadata);
    add_parent_term(starts, filter->parent_id);
    add_word_terms(starts, &filter->words);
}

static void list_row_terms(const cJSON *row, struct list *terms)
{
    const char *tenant = json_get_string(row, "tenant");
    if (tenant)
        list_append(terms, keys_format_name("@tenant", tenant));
    if (has_status(row, FILTER_WAITING))
        list_append(terms, memory_copy_string("@inbox"));
    for (enum filter_status status = FILTER_RUNNING; status <= FILTER_FAILED; status++) {
        if (has_status(row, status))
            add_status_term(terms, status);
    }
    JSON_EACH (count, json_get(row, "feedback"))
        add_feedback_term(terms, count->string);
    add_metadata_terms(terms, json_get(row, "metadata"));
    add_parent_term(terms, json_get_string(row, "parentId"));
    struct list words = {0};
    split_name(&words, row);
    add_word_terms(terms, &words);
    list_free_all(&words);
}

/* No term has a space, or anything that JSON escapes. */
char *filter_print_row(const cJSON *row)
{
    struct list terms = {0};
    list_row_terms(row, &terms);
    struct buffer text = {0};
    for (size_t index = 0; index < terms.count; index++) {
        buffer_append_string(&text, index ? " " : "");
        buffer_append_string(&text, terms.items[index]);
    }
    char *stored = row_print(row, buffer_string(&text));
    buffer_free(&text);
    list_free_all(&terms);
    return stored;
}
