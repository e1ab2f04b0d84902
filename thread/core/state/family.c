#include "core/state/family.h"

#include <string.h>

#include "base/memory.h"
#include "base/text.h"
#include "core/state/state.h"

bool family_is_child_id(const char *thread_id)
{
    return strncmp(thread_id, FAMILY_ID_PREFIX, strlen(FAMILY_ID_PREFIX)) == 0;
}

const char *family_root_id(const struct family *family, const char *thread_id)
{
    return family->parent.id ? family->parent.root_id : thread_id;
}

struct child *family_find_child(const struct family *family, const char *id)
{
    LIST_EACH (struct child, child, &family->children) {
        if (text_equal(child->id, id))
            return child;
    }
    return NULL;
}

struct child *family_find_child_of_call(const struct family *family, const char *call_id)
{
    LIST_EACH (struct child, child, &family->children) {
        if (child->is_current && text_equal(child->call_id, call_id))
            return child;
    }
    return NULL;
}

struct relay *family_find_relay(const struct family *family, const char *interrupt_id,
                                struct child **child)
{
    LIST_EACH (struct child, asker, &family->children) {
        LIST_EACH (struct relay, relay, &asker->relays) {
            if (!text_equal(json_get_string(json_get(relay->ask, "interrupt"), "id"), interrupt_id))
                continue;
            if (child)
                *child = asker;
            return relay;
        }
    }
    return NULL;
}

struct outgoing *family_find_outgoing(const struct family *family, const char *thread_id)
{
    LIST_EACH (struct outgoing, outgoing, &family->outbox) {
        if (text_equal(outgoing->thread_id, thread_id))
            return outgoing;
    }
    return NULL;
}

bool child_has_ended(const struct child *child)
{
    return child->status == CHILD_SUCCEEDED || child->status == CHILD_FAILED;
}

bool child_waits_for_person(const struct child *child)
{
    return child && child->status == CHILD_RESTING && child->relays.count;
}

size_t family_count_relays(const struct family *family)
{
    size_t count = 0;
    LIST_EACH (const struct child, child, &family->children)
        count += child->relays.count;
    return count;
}

size_t family_count_active(const struct family *family)
{
    size_t count = 0;
    LIST_EACH (const struct child, child, &family->children)
        count += !child_has_ended(child);
    return count;
}

bool family_has_own_state(const struct state *state)
{
    return !json_is_empty(state->transcript.state) &&
           !json_equal(state->transcript.state, state->family.parent.given_state);
}

size_t family_answer_position(const struct state *state)
{
    const struct list *messages = &state->transcript.messages;
    size_t position = messages->count;
    while (position > 0 &&
           ((const struct message *)messages->items[position - 1])->role != ROLE_USER)
        position--;
    return position;
}

char *family_qualify(const char *child_id, const char *id)
{
    return id ? memory_format("%s/%s", child_id, id) : NULL;
}
