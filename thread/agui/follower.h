/* Keeps one transcript, `shown`, in step with the answers, calls, results and steps of another by
 * events. Those are valid wherever the two stand, however the source got there. Each visitor must
 * apply what it is given to `shown`. */
#pragma once

#include "agui/items.h"

/* Removes what no event can turn into the source's, and returns whether there was any. Clients then
 * need a snapshot. */
bool follower_retract(struct transcript *shown, const struct transcript *source,
                      items_visitor *visit, void *context);

/* For after that. Leaves out the source's messages before `first_position`. */
void follower_catch_up(const struct transcript *shown, const struct transcript *source,
                       size_t first_position, items_visitor *visit, void *context);

/* Does so for one message, if what is shown of it is its start. */
void follower_show(const struct transcript *shown, const struct message *message,
                   items_visitor *visit, void *context);
