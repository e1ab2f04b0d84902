#include "view/view_cache.h"

#include <stdlib.h>

#include "agui/items.h"
#include "base/limits.h"
#include "base/memory.h"
#include "base/text.h"

/* Each part is zeroed until it is first asked for. */
struct view_cache {
    struct shared_buffer *entry;
    bool has_conversation;
    bool has_window;
    struct message_window window;
    struct message_snapshot *shown;
    struct message_snapshot *blanked;
    size_t state_bytes;
    struct shared_buffer *state;
    struct list open_items;
    struct shared_buffer *page; /* the latest, for the next two */
    char *page_before;
    int64_t page_limit;
};

struct view_cache *view_cache_create(void)
{
    return memory_allocate(sizeof(struct view_cache));
}

void view_cache_free(struct view_cache *cache)
{
    view_cache_clear(cache);
    free(cache);
}

void view_cache_share_entry(struct view_cache *cache, struct entry *entry)
{
    if (entry->kind == ENTRY_EVENT && entry->length >= SHARED_BUFFER_LARGE_BYTES) {
        cache->entry = shared_buffer_copy(entry->bytes, entry->length);
        entry->bytes = shared_buffer_data(cache->entry);
    }
}

void view_cache_clear(struct view_cache *cache)
{
    shared_buffer_release(cache->entry);
    message_window_close(&cache->window);
    message_snapshot_free(cache->shown);
    message_snapshot_free(cache->blanked);
    shared_buffer_release(cache->state);
    shared_buffer_list_free(&cache->open_items);
    shared_buffer_release(cache->page);
    free(cache->page_before);
    *cache = (struct view_cache){0};
}

static bool is_large(const struct shared_buffer *shared)
{
    return shared && shared_buffer_length(shared) >= SHARED_BUFFER_LARGE_BYTES;
}

bool view_cache_is_large(const struct view_cache *cache)
{
    return (cache->blanked && is_large(cache->blanked->event)) || is_large(cache->state) ||
           is_large(cache->page);
}

bool view_cache_has_conversation(struct view_cache *cache, const struct state *state)
{
    cache->has_conversation = cache->has_conversation || state->transcript.unloaded_count == 0 ||
                              message_window_is_full(&state->transcript.messages);
    return cache->has_conversation;
}

struct message_window *view_cache_window(struct view_cache *cache, const struct state *state)
{
    if (!cache->has_window)
        message_window_open(&cache->window, state, NULL);
    cache->has_window = true;
    return &cache->window;
}

const struct message_snapshot *
view_cache_snapshot(struct view_cache *cache, const struct state *state, enum message_form form)
{
    struct message_snapshot **snapshot = form == MESSAGE_BLANKED ? &cache->blanked : &cache->shown;
    if (!*snapshot)
        *snapshot = message_snapshot_create(view_cache_window(cache, state), form);
    return *snapshot;
}

static struct shared_buffer *print_event(const struct event *event)
{
    struct buffer text = {0};
    event_write(&text, event);
    return shared_buffer_take(&text);
}

size_t view_cache_state_bytes(struct view_cache *cache, const struct state *state)
{
    if (!cache->state_bytes)
        cache->state_bytes = json_size(state->transcript.state);
    return cache->state_bytes;
}

const struct shared_buffer *view_cache_state(struct view_cache *cache, const struct state *state)
{
    static const cJSON empty = {.type = cJSON_Object};
    const cJSON *value = state->transcript.state ? state->transcript.state : &empty;
    if ((int64_t)view_cache_state_bytes(cache, state) > limits.snapshot_bytes)
        return NULL;
    if (!cache->state)
        cache->state = print_event(&(struct event){EVENT_STATE_SNAPSHOT, .value = value});
    return (int64_t)shared_buffer_length(cache->state) <= limits.snapshot_bytes ? cache->state
                                                                                : NULL;
}

static void keep_event(void *events, const struct event *event)
{
    list_append(events, print_event(event));
}

const struct list *view_cache_open_items(struct view_cache *cache, const struct state *state)
{
    if (cache->open_items.count == 0)
        items_reopen(&state->transcript, keep_event, &cache->open_items);
    return &cache->open_items;
}

const struct shared_buffer *view_cache_page(struct view_cache *cache, const struct state *state,
                                            struct message_page page)
{
    if (cache->page_limit == page.limit && text_equal(cache->page_before, page.before))
        return cache->page;
    struct list messages = {0};
    struct buffer text = {0};
    state_list_messages(state, &messages);
    shared_buffer_release(cache->page);
    cache->page = message_page_write(&text, &messages, page, state->record_time)
                      ? shared_buffer_take(&text)
                      : NULL;
    memory_replace_string(&cache->page_before, page.before);
    cache->page_limit = page.limit;
    list_free(&messages);
    return cache->page;
}
