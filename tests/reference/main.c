/* Rewrites the generated parts of docs/, or with --check fails if that would change them. It runs
 * in the repository's root. */
#include <err.h>
#include <stdio.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"
#include "gateway/config/config.h"
#include "gateway/config/parse/file.h"
#include "reference.h"

static const char schema_file[] = "docs/configuration.schema.json";
static const char format_file[] = "docs/stored-format.md";
static const char *const files[] = {schema_file, format_file, "docs/configuration.md",
                                    "docs/mcp.md"};

static void save(const char *file, const struct buffer *contents)
{
    FILE *stream = fopen(file, "wb");
    if (!stream || fputs(buffer_string(contents), stream) == EOF || fclose(stream) != 0)
        err(1, "%s", file);
}

/* Returns false if the file is left out of date. */
static bool update(const char *file, bool may_write, struct list *shown)
{
    struct buffer before = {0}, after = {0};
    int cause = config_file_read(&before, file);
    if (cause)
        errx(1, "%s: %s", file, strerror(cause));
    if (file == schema_file)
        schema_write(&after, &config_file);
    else if (file == format_file)
        records_write(&after, buffer_string(&before));
    else
        manual_write(&after, buffer_string(&before), &config_file, shown);
    bool differs = !text_equal(before.data, after.data);
    if (differs && may_write)
        save(file, &after);
    else if (differs)
        warnx("%s differs from the tables in the source; run ./dev reference", file);
    buffer_free(&before);
    buffer_free(&after);
    return may_write || !differs;
}

int main(int argument_count, char **arguments)
{
    if (argument_count > 2 || (argument_count == 2 && !text_equal(arguments[1], "--check")))
        errx(2, "usage: reference [--check]");
    json_initialize();
    struct list shown = {0};
    bool valid = true;
    for (size_t index = 0; index < COUNT_OF(files); index++)
        valid &= update(files[index], argument_count == 1, &shown);
    struct error error;
    if (!manual_check_complete(&config_file, &shown, &error))
        errx(1, "%s", error.message);
    list_free(&shown);
    return valid ? 0 : 1;
}
