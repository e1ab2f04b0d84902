#include "core/state/versions.h"

#include <stdlib.h>
#include <string.h>

#include "base/json_merge.h"
#include "base/memory.h"
#include "core/state/state.h"

enum {
    VERSIONS_KEPT_MIN = 4,
    VERSIONS_KEPT_MAX = 1000,
    VERSIONS_BYTES_MAX = 4 * 1024 * 1024, /* unless that leaves too few */

    /* How many of the newest that a client may have seen are compared, besides the oldest. */
    COMPARED_MAX = 8,
    COMPARED_BYTES_MAX = 2 * 1024 * 1024, /* counted by what it has posted */
};

struct version {
    size_t number;
    char *text; /* its JSON, which is far smaller than a tree; NULL once it is too old */
};

static bool has_too_many(const struct versions *versions)
{
    size_t count = versions->all.count - versions->first_kept;
    return count > VERSIONS_KEPT_MAX ||
           (count > VERSIONS_KEPT_MIN && versions->kept_bytes > VERSIONS_BYTES_MAX);
}

/* Takes `text` over. */
static struct version *insert(struct versions *versions, size_t number, char *text)
{
    struct version *version = memory_allocate(sizeof *version);
    *version = (struct version){number, text};
    list_insert(&versions->all, number, version);
    ((struct version *)list_last(&versions->all))->number = versions->all.count - 1;
    versions->kept_bytes += strlen(text);
    while (has_too_many(versions)) {
        struct version *oldest = versions->all.items[versions->first_kept++];
        versions->kept_bytes -= strlen(oldest->text);
        memory_replace_string(&oldest->text, NULL);
    }
    return version;
}

static struct version *newest(struct versions *versions)
{
    return versions->all.count ? list_last(&versions->all)
                               : insert(versions, 0, memory_copy_string("{}"));
}

void versions_add(struct versions *versions, const cJSON *value)
{
    char *text = json_print(value);
    if (strcmp(text, newest(versions)->text) == 0)
        free(text);
    else
        insert(versions, versions->all.count, text);
}

/* The client may never hear what came of it, so what it holds goes in front of that. */
void versions_add_posted(struct versions *versions, const cJSON *posted, bool has_history)
{
    versions->posted = newest(versions);
    if (posted)
        versions->posted = insert(versions, versions->posted->number, json_print(posted));
    if (!has_history)
        versions->posted_without_history = versions->posted;
}

void versions_end_run(struct versions *versions)
{
    versions->posted = NULL;
}

void versions_note_message(struct versions *versions, const char *message_id)
{
    if (versions->all.count)
        table_put(&versions->by_message, message_id,
                  versions->posted ? versions->posted : newest(versions));
}

void versions_free(struct versions *versions)
{
    LIST_EACH (struct version, version, &versions->all)
        free(version->text);
    list_free_all(&versions->all);
    table_free(&versions->by_message);
}

bool versions_has_history(const struct state *state, const struct list *held)
{
    LIST_EACH (const struct message, message, held) {
        if (!message_is_instruction(message) && table_get(&state->history.message_ids, message->id))
            return true;
    }
    return false;
}

static size_t number_of(const struct version *version)
{
    return version ? version->number : 0;
}

/* The versions that a client may have started from. The one after the newest is the state as a
 * running attempt has left it. */
struct range {
    size_t first;
    size_t last;
};

/* A client has seen the state that came with the last message that it holds whole, and none from
 * after a question that it lacks. One that holds none is a tab from before the first turn, or sends
 * only what is new; it knows what the last such request posted. */
static struct range find_range(const struct state *state, const struct list *held)
{
    const struct versions *versions = &state->history.versions;
    struct table held_by_id = {0};
    LIST_EACH (struct message, message, held)
        table_put(&held_by_id, message->id, message);
    struct list messages = {0};
    state_list_messages(state, &messages);

    size_t last = versions->all.count;
    last -= last > 0 && !state->transcript.draft.changes_state;
    size_t first = number_of(versions->posted_without_history);
    struct range range = {first > versions->first_kept ? first : versions->first_kept, last};
    for (size_t index = messages.count; index-- > 0;) {
        const struct message *message = messages.items[index];
        const struct message *own = table_get(&held_by_id, message->id);
        size_t number = number_of(table_get(&versions->by_message, message->id));
        if (message_is_aside(message) || message_is_instruction(message) || message->drafted)
            continue;
        if (own && message_same_content(own, message)) {
            range = (struct range){number, last > number ? last : number};
            break;
        }
        if (!own && message->role == ROLE_USER)
            last = number;
    }
    list_free(&messages);
    table_free(&held_by_id);
    return range;
}

static cJSON *read_version(const struct state *state, size_t number)
{
    const struct version *version = list_at(&state->history.versions.all, number);
    struct error error;
    return version ? json_parse_stored(version->text, strlen(version->text), &error)
                   : json_copy(state->transcript.state);
}

/* The version from which the client would have changed least; of equals, the oldest. */
static cJSON *choose_base(const struct state *state, struct range range, const cJSON *posted)
{
    cJSON *base = read_version(state, range.first);
    if (range.first == range.last)
        return base;
    char *printed = json_print(posted);
    size_t count = 1 + COMPARED_BYTES_MAX / strlen(printed);
    free(printed);
    size_t least = json_merge_distance(base, posted);
    for (size_t number = range.first + 1; number <= range.last && least > 0; number++) {
        if (range.last - number >= count || range.last - number >= COMPARED_MAX)
            continue;
        cJSON *candidate = read_version(state, number);
        size_t distance = json_merge_distance(candidate, posted);
        json_free(distance < least ? base : candidate);
        if (distance < least) {
            base = candidate;
            least = distance;
        }
    }
    return base;
}

cJSON *versions_merge(const struct state *state, const struct list *held, const cJSON *posted)
{
    struct range range = find_range(state, held);
    if (range.first < state->history.versions.first_kept)
        return NULL;
    cJSON *base = choose_base(state, range, posted);
    cJSON *merged = json_merge(base, state->transcript.state, posted);
    json_free(base);
    return merged;
}
