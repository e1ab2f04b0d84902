/* A row of the list as Redis keeps it for as long as its thread exists, and so without the names
 * of the members that every row has, or their usual values:
 *
 *     [terms, updatedAt, id, agentId, name, owner, createdAt, {the other members}?]
 *
 * indexes.lua reads the first two. A row of format 1 is the object itself, until its thread is
 * next held. */
#pragma once

#include "base/json/json.h"

/* For the caller to free. The terms have spaces between them. */
char *row_print(const cJSON *row, const char *terms);

/* For the caller to free. Returns NULL for NULL, and for a row that is damaged. */
cJSON *row_parse(const char *text);

/* Where `updatedAt` starts in a stored row, or NULL. It parses nothing. */
const char *row_find_time(const char *text);
