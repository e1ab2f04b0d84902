/* Puts a prompt's messages in an order that chat templates take. */
#pragma once

#include "core/agent/model/prompt.h"

/* The prompt must own its messages, whose parts are those of effect/model/content.h. Afterwards no
 * two of the user's follow each other, none is blank, and only the user's have attachments. The
 * workarounds (effect/model/fit/workarounds.h) may ask for more. */
void order_fit(struct prompt *prompt, unsigned workarounds);

/* True if these workarounds leave out the message at `index`. */
bool order_leaves_out(const struct list *messages, bool has_summary, size_t index,
                      unsigned workarounds);
