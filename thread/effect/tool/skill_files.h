/* Reads the files of a skill, and nothing outside its folder. Everything here blocks, and may run
 * on any thread. `root` is the folder of all skills. Errors are written for the model: they never
 * say where that folder is. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#define SKILL_MAIN_FILE "SKILL.md"

/* Appends the file at `path` within the skill to the empty `contents`, less a byte order mark.
 * Fails for one that is missing, hidden, outside, larger than `limit_bytes` or not UTF-8 text. */
bool skill_files_read(struct buffer *contents, const char *root, const char *skill,
                      const char *path, size_t limit_bytes, struct error *error);

/* Appends a line `- PATH` for each of the skill's other files, in order, up to a bound. */
void skill_files_list(struct buffer *lines, const char *root, const char *skill);

/* Returns the body of a SKILL.md, and sets how many bytes come before the line that closes its
 * front matter. Returns NULL if it has none. */
const char *skill_files_split(const char *contents, size_t *front_bytes);
