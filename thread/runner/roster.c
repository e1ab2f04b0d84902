#include "runner/roster.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "core/stream_path.h"
#include "runner/node.h"
#include "store/streams.h"

struct roster {
    struct runner *runner;
    char *path;
    char *asked_path; /* that one, and then each above it */
    cJSON *definitions;
    struct streams_call *call;
    roster_found *found;
    void *context;
};

void roster_forget(struct roster *roster)
{
    if (!roster)
        return;
    streams_forget(roster->call);
    json_free(roster->definitions);
    free(roster->path);
    free(roster->asked_path);
    free(roster);
}

static void consider(struct roster *roster, const cJSON *definition)
{
    const char *slug = json_get_string(definition, "slug");
    if (slug && processor_covers(definition, roster->path) && !json_get(roster->definitions, slug))
        json_set_copy(roster->definitions, slug, definition);
}

static void on_definitions(void *context, const struct streams_reply *reply);

static bool ask(struct roster *roster)
{
    struct streams_call *call =
        streams_begin(roster->runner->store, "definitions", roster->asked_path);
    roster->call = streams_send(call, on_definitions, roster);
    return roster->call != NULL;
}

static void on_definitions(void *context, const struct streams_reply *reply)
{
    struct roster *roster = context;
    const struct processor_settings *settings = roster->runner->settings.processors;
    roster->call = NULL;
    LIST_EACH (const char, text, &reply->items) {
        struct error error;
        cJSON *definition = json_parse_stored(text, strlen(text), &error);
        /* The prefixes may have changed since it was deployed. */
        if (processor_url_is_allowed(settings, json_get_string(definition, "url")))
            consider(roster, definition);
        json_free(definition);
    }
    char *parent = settings->url_prefixes.count ? stream_path_parent(roster->asked_path) : NULL;
    free(roster->asked_path);
    roster->asked_path = parent;
    bool is_read = reply->status == STREAMS_OK;
    if (is_read && parent && ask(roster))
        return;
    roster->found(roster->context, is_read && !parent ? json_copy(roster->definitions) : NULL);
    roster_forget(roster);
}

struct roster *roster_read(struct runner *runner, const char *path, roster_found *found,
                           void *context)
{
    struct roster *roster = memory_allocate(sizeof *roster);
    *roster = (struct roster){
        runner,         memory_copy_string(path), memory_copy_string(path), cJSON_CreateObject(),
        .found = found, .context = context};
    JSON_EACH (definition, runner->settings.processors->declared)
        consider(roster, definition);
    if (ask(roster))
        return roster;
    roster_forget(roster);
    return NULL;
}
