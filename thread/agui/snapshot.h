/* What a MESSAGES_SNAPSHOT does to the messages that a client holds. */
#pragma once

#include "agui/transcript.h"

/* Known ids are overwritten where they stand, new ones are appended and the rest go, except for
 * reasoning or activity if the snapshot has none. Then results move behind their calls. */
void snapshot_apply(struct transcript *transcript, const cJSON *messages);
