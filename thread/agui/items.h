/* The items that are open in a transcript: messages, calls, reasoning spans, steps and subagents. A
 * client that joins must see each one start, and a run may finish only when all have ended. */
#pragma once

#include "agui/event.h"
#include "agui/transcript.h"

typedef void items_visitor(void *context, const struct event *event);

/* Notes the item that an event starts or ends, if any. */
void items_track(struct transcript *transcript, const struct event *event);

bool items_has_subagent(const struct transcript *transcript, const char *id);
bool items_has_text(const struct transcript *transcript, const char *message_id);
bool items_has_step(const struct transcript *transcript, const char *name); /* of no subagent */

/* Visits the events that bring a client from a snapshot in which open items are blank to now. */
void items_reopen(const struct transcript *transcript, items_visitor *visit, void *context);

/* Visits the events that end every open item. The visitor must apply them. */
void items_close(const struct transcript *transcript, items_visitor *visit, void *context);
