/* Writes the reference of the configuration and the records from the tables that parse them. A
 * table that cannot be described ends the program with a message. */
#pragma once

#include "gateway/config/parse/setting.h"

/* Appends the JSON Schema of a file of that type. */
void schema_write(struct buffer *output, const struct setting_type *file);

/* Appends a page of the manual, with new rows in each table that follows a line
 * `<!-- ./dev reference: TYPE [KIND] -->`. Adds those rows to `shown`. */
void manual_write(struct buffer *output, const char *page, const struct setting_type *file,
                  struct list *shown);

/* Fails unless every key of the file is among `shown`. */
bool manual_check_complete(const struct setting_type *file, const struct list *shown,
                           struct error *error);

/* Appends a row's help in Markdown, with the range or the choices that its type has. */
void manual_write_help(struct buffer *output, const struct setting *row);

/* Appends a page with new rows in its table of records. */
void records_write(struct buffer *output, const char *page);
