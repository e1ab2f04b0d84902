/* The manual's tables. A mapping whose type has a name has its own table. The keys of any other
 * follow the key that leads to it, as in `drain.delay`. */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"
#include "reference.h"

#define MARKER "<!-- ./dev reference: "

struct rows {
    struct buffer *output;
    struct list *shown;
};

static void list_all_rows(struct list *rows, const struct setting_type *type)
{
    if (type->keys)
        setting_list(rows, type->keys);
    for (const struct setting_kind *kind = type->kinds; kind && kind->name; kind++) {
        struct list own = {0}; /* two kinds may have keys of one name */
        setting_list(&own, kind->keys);
        LIST_EACH (struct setting, row, &own)
            list_append(rows, row);
        list_free(&own);
    }
}

/* Appends the type, and every type that it leads to. */
static void list_types(struct list *types, const struct setting_type *type)
{
    if (!type || list_index(types, type) != SIZE_MAX)
        return;
    list_append(types, (void *)type);
    list_types(types, type->base);
    list_types(types, type->items);
    list_types(types, type->values);
    struct list rows = {0};
    list_all_rows(&rows, type);
    LIST_EACH (const struct setting, row, &rows)
        list_types(types, row->type);
    list_free(&rows);
}

void manual_write_help(struct buffer *output, const struct setting *row)
{
    if (!row->help)
        errx(1, "the key %s has no help", row->key);
    buffer_append_string(output, row->help);
    const struct quantity_range *range = &row->type->range;
    if (range->most && !row->type->name)
        buffer_format(output, " From %s to %s.", quantity_format(range->kind, range->least).text,
                      quantity_format(range->kind, range->most).text);
    const struct setting_choice *choices = row->type->choices;
    for (const struct setting_choice *choice = choices; choice && choice->name; choice++)
        buffer_format(output, "%s `%s`%s",
                      choice == choices ? ""
                      : choice[1].name  ? ","
                                        : " or",
                      choice->name, choice[1].name ? "" : ".");
}

static void write_default(struct buffer *output, const struct setting *row)
{
    if (row->required)
        buffer_append_string(output, " required");
    else if (row->preset)
        buffer_format(output, row->preset[0] ? " `%s`" : " empty%s", row->preset);
    else if (row->built_in)
        buffer_format(output, " `%s`", quantity_format(row->type->range.kind, *row->built_in).text);
    else if (row->absent)
        buffer_format(output, " %s", row->absent);
}

static void write_type(struct rows *table, const struct setting_type *type, const char *path);

/* `kind` is the key that makes a mapping of the kind that has these rows, or NULL. */
static void write_rows(struct rows *table, const struct setting *keys, const char *prefix,
                       const char *kind)
{
    struct list rows = {0};
    setting_list(&rows, keys);
    LIST_EACH (struct setting, row, &rows) {
        list_append(table->shown, row);
        char *path = memory_format("%s%s", prefix, row->key);
        bool is_kind = text_equal(row->key, kind);
        buffer_format(table->output, "| `%s`", path);
        if (kind && !is_kind)
            buffer_format(table->output, ", with `%s`", kind);
        buffer_append_string(table->output, " |");
        if (!is_kind)
            write_default(table->output, row);
        buffer_append_string(table->output, " | ");
        manual_write_help(table->output, row);
        if (row->consequence)
            buffer_format(table->output, " | %s", row->consequence);
        buffer_append_string(table->output, " |\n");
        write_type(table, row->type, path);
        free(path);
    }
    list_free(&rows);
}

static void write_type(struct rows *table, const struct setting_type *type, const char *path)
{
    if (type->name)
        return;
    char *below = memory_format("%s%s", path, type->items ? "[]" : type->values ? ".<name>" : ".");
    if (type->keys)
        write_rows(table, type->keys, below, NULL);
    else if (type->items || type->values)
        write_type(table, type->items ? type->items : type->values, below);
    free(below);
}

/* The kinds that a selector names each have a table. Other kinds are in their type's. */
static void write_table(struct rows *table, const struct list *types, const char *marker)
{
    char name[64] = "", kind_name[64] = "";
    sscanf(marker, MARKER "%63s %63s", name, kind_name);
    size_t start = table->output->length;
    LIST_EACH (const struct setting_type, type, types) {
        if (!text_equal(type->name, name) || !type->keys)
            continue;
        if (text_equal(kind_name, "-->"))
            write_rows(table, type->keys, "", NULL);
        for (const struct setting_kind *kind = type->kinds; kind && kind->name; kind++)
            if (!type->selector || text_equal(kind->name, kind_name))
                write_rows(table, kind->keys, "", type->selector ? NULL : kind->name);
    }
    if (table->output->length == start)
        errx(1, "no keys fit %.*s", (int)strcspn(marker, "\n"), marker);
}

static const char *next_line(const char *line)
{
    line += strcspn(line, "\n");
    return line + (*line == '\n');
}

void manual_write(struct buffer *output, const char *page, const struct setting_type *file,
                  struct list *shown)
{
    struct list types = {0};
    list_types(&types, file);
    for (const char *marker; (marker = strstr(page, MARKER));) {
        const char *rule = strstr(marker, "\n|---");
        if (!rule)
            errx(1, "no table follows %.*s", (int)strcspn(marker, "\n"), marker);
        const char *rows = next_line(rule + 1);
        buffer_append(output, page, (size_t)(rows - page));
        write_table(&(struct rows){output, shown}, &types, marker);
        for (page = rows; *page == '|';)
            page = next_line(page);
    }
    buffer_append_string(output, page);
    list_free(&types);
}

bool manual_check_complete(const struct setting_type *file, const struct list *shown,
                           struct error *error)
{
    struct list types = {0}, rows = {0};
    list_types(&types, file);
    LIST_EACH (const struct setting_type, type, &types)
        list_all_rows(&rows, type);
    bool valid = true;
    LIST_EACH (const struct setting, row, &rows)
        if (valid && list_index(shown, row) == SIZE_MAX)
            valid = error_set(
                error, "", "the key %s is in no table: add one under " MARKER "TYPE -->", row->key);
    list_free(&rows);
    list_free(&types);
    return valid;
}
