/* Events change a transcript as they change the reference client's messages and state, so the two
 * agree on ids, order and content. */
#pragma once

#include "agui/event.h"
#include "agui/transcript.h"

/* An event whose target is missing changes nothing. Returns false with the code `invalid_patch`,
 * also changing nothing, for a patch that does not apply. */
bool apply_event(struct transcript *transcript, const struct event *event, struct error *error);
