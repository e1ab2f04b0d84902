#include "core/versions.h"

#include <stdlib.h>
#include <string.h>

#include "base/json_merge.h"
#include "base/memory.h"
#include "core/state.h"

enum {
    VERSIONS_COMPARED_MAX = 8, /* the newest that a client may have seen, besides the oldest */
    VERSIONS_KEPT_MIN = 4,
    VERSIONS_KEPT_MAX = 1000,
    VERSIONS_BYTES_MAX = 4 * 1024 * 1024, /* unless that leaves too few */
};

struct version {
    size_t number;
    char *text; /* its JSON, which is far smaller than a tree; NULL once it is too old */
};

static void append(struct versions *versions, char *text)
{
    struct version *version = memory_allocate(sizeof *version);
    *version = (struct version){versions->all.count, text};
    list_append(&versions->all, version);
    versions->kept_bytes += strlen(text);
}

static bool has_too_many(const struct versions *versions)
{
    size_t count = versions->all.count - versions->first_kept;
    return count > VERSIONS_KEPT_MAX ||
           (count > VERSIONS_KEPT_MIN && versions->kept_bytes > VERSIONS_BYTES_MAX);
}

void versions_add(struct versions *versions, const cJSON *value, bool is_posted)
{
    if (versions->all.count == 0)
        append(versions, memory_copy_string("{}"));
    char *text = json_print(value);
    if (strcmp(text, ((const struct version *)list_last(&versions->all))->text) == 0)
        free(text);
    else
        append(versions, text);
    if (is_posted)
        versions->last_posted = versions->all.count - 1;
    while (has_too_many(versions)) {
        struct version *oldest = versions->all.items[versions->first_kept++];
        versions->kept_bytes -= strlen(oldest->text);
        memory_replace_string(&oldest->text, NULL);
    }
}

void versions_note_message(struct versions *versions, const char *message_id)
{
    if (versions->all.count)
        table_put(&versions->by_message, message_id, list_last(&versions->all));
}

void versions_free(struct versions *versions)
{
    LIST_EACH (struct version, version, &versions->all)
        free(version->text);
    list_free_all(&versions->all);
    table_free(&versions->by_message);
}

static size_t version_of(const struct versions *versions, const struct message *message)
{
    const struct version *version = table_get(&versions->by_message, message->id);
    return version ? version->number : 0;
}

/* The versions that a client may have started from. The one after the newest is the state as a
 * running attempt has left it. */
struct range {
    size_t first;
    size_t last;
};

/* A client has seen the state that came with the last message that it holds whole, and none from
 * after a question that it lacks. One that sends only what is new is taken to know what clients
 * have written. */
static struct range find_range(const struct state *state, const struct list *held)
{
    const struct versions *versions = &state->versions;
    size_t present = versions->all.count;
    struct table held_by_id = {0};
    LIST_EACH (struct message, message, held)
        table_put(&held_by_id, message->id, message);
    struct list messages = {0};
    state_list_messages(state, &messages);

    struct range range = {versions->last_posted > versions->first_kept ? versions->last_posted
                                                                       : versions->first_kept,
                          present};
    size_t missed_from = present;
    bool is_latest = !state->awake;
    for (size_t index = messages.count; index-- > 0;) {
        const struct message *message = messages.items[index];
        const struct message *own = table_get(&held_by_id, message->id);
        if (message_is_aside(message))
            continue;
        if (own && message_same_content(own, message)) {
            size_t seen = is_latest ? present : version_of(versions, message);
            range = (struct range){seen, missed_from > seen ? missed_from : seen};
            break;
        }
        if (!own && message->role == ROLE_USER)
            missed_from = version_of(versions, message);
        is_latest = false;
    }
    list_free(&messages);
    table_free(&held_by_id);
    return range;
}

static cJSON *read_version(const struct state *state, size_t number)
{
    const struct version *version = list_at(&state->versions.all, number);
    struct error error;
    return version ? json_parse_stored(version->text, strlen(version->text), &error)
                   : json_copy(state->transcript.state);
}

/* The base is the version from which the client would have changed least; of equals, the oldest. */
cJSON *versions_merge(const struct state *state, const struct list *held, const cJSON *posted)
{
    struct range range = find_range(state, held);
    if (range.first < state->versions.first_kept)
        return NULL;
    cJSON *base = NULL;
    size_t least = SIZE_MAX;
    for (size_t number = range.first; number <= range.last && least > 0; number++) {
        if (number > range.first && range.last - number >= VERSIONS_COMPARED_MAX)
            continue;
        cJSON *candidate = read_version(state, number);
        size_t distance = range.first == range.last ? 0 : json_merge_distance(candidate, posted);
        if (distance < least)
            json_replace(&base, candidate);
        least = distance < least ? distance : least;
        json_free(candidate);
    }
    const cJSON *current = state->transcript.state;
    cJSON *merged =
        json_equal(base, current) ? json_copy(posted) : json_merge(base, current, posted);
    json_free(base);
    return merged;
}
