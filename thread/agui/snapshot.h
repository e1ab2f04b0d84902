/* What a MESSAGES_SNAPSHOT and a STATE_SNAPSHOT do to what a client holds.
 *
 * Agents repeat the whole conversation in both, so the log has them in a reduced form, which does
 * the same to the one transcript that it was made for. No client may be sent that form.
 *
 *     {"type": "MESSAGES_SNAPSHOT", "keeps": 8, "messages": ["an unchanged one's id", {...}]}
 *     {"type": "STATE_SNAPSHOT", "patch": [...]}, with the event's other members */
#pragma once

#include "agui/event.h"
#include "agui/transcript.h"

/* Known ids are overwritten where they stand, new ones are appended and the rest go, except for
 * reasoning or activity if the snapshot has none. Then results move behind their calls. */
void snapshot_apply_messages(struct transcript *transcript, const struct event *event);

/* Fails as transcript_patch_state() does. */
bool snapshot_apply_state(struct transcript *transcript, const struct event *event,
                          struct error *error);

/* Returns the reduced form of a whole snapshot, or NULL for an event of another type. The caller
 * frees it before the event. */
cJSON *snapshot_reduce(const struct transcript *transcript, const struct event *event);

/* Appends a STATE_SNAPSHOT that the transcript has just taken in, as clients get it. */
void snapshot_write_state(struct buffer *output, const struct transcript *transcript,
                          const struct event *event);
