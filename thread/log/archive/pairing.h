/* Ties a Redis to one archive. The first node that uses an archive leaves a token in both. A node
 * whose archive lacks Redis's token has the wrong one, such as a local folder or a disk that is not
 * mounted, and must neither move threads there nor believe that a removal there has worked. */
#pragma once

#include "log/store.h"

struct pairing;

/* Borrows `store`, which must have an archive. */
struct pairing *pairing_create(struct store *store);

/* Close the store before the loop next runs, which is when the memory goes. */
void pairing_free(struct pairing *pairing);

/* Once true, it stays so. Until then each call starts a check, unless one is under way or has just
 * failed. A failure is logged. */
bool pairing_is_confirmed(struct pairing *pairing);
