/* A conversation as an AG-UI client holds it. Events change it as they change the reference client,
 * so the two agree on ids, order and content. A zeroed struct is an empty transcript. */
#pragma once

#include "agui/event.h"
#include "agui/message.h"
#include "base/table.h"

/* Owns all that it points to. Others may read it, and change it only through these functions. */
struct transcript {
    struct list messages; /* struct message */
    struct table by_id;
    struct table call_ids; /* a set of all that it has had, which saves searching for others */
    struct list spans;     /* the ids of open reasoning spans */
    cJSON *state;          /* NULL until it is first set */
};

typedef void transcript_visitor(void *context, const struct event *event);

/* Both return NULL for an unknown id or NULL. Of calls that share an id, the latest is found. */
struct message *transcript_find(const struct transcript *transcript, const char *id);
struct tool_call *transcript_find_call(const struct transcript *transcript, const char *id);

/* Takes the message over. It replaces one with the same id in place. Otherwise a tool result goes
 * behind its call and the results already there, and anything else goes last. */
void transcript_put(struct transcript *transcript, struct message *message);

/* Both do nothing for an unknown id. Rewinding removes that message and all after it. */
void transcript_remove(struct transcript *transcript, const char *id);
void transcript_rewind(struct transcript *transcript, const char *id);

/* An event whose target is missing changes nothing, and neither does a result that is there. */
void transcript_apply(struct transcript *transcript, const struct event *event);

/* Visits the events that bring a client from a snapshot in which open items are blank to now. */
void transcript_reopen(const struct transcript *transcript, transcript_visitor *visit,
                       void *context);

/* Visits the events that end every open item. The visitor may apply them. */
void transcript_close(const struct transcript *transcript, transcript_visitor *visit,
                      void *context);

void transcript_free(struct transcript *transcript);
