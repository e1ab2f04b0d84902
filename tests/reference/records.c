#include <err.h>
#include <string.h>

#include "core/record/record.h"
#include "reference.h"

static const char heading[] =
    "<!-- ./dev reference -->\n| Type | Payload | Meaning |\n|---|---|---|\n";

void records_write(struct buffer *output, const char *page)
{
    const char *rows = strstr(page, heading);
    const char *rest = rows ? strstr(rows, "\n\n") : NULL;
    if (!rest)
        errx(1, "the table of records is missing");
    buffer_append(output, page, (size_t)(rows - page) + strlen(heading));
    for (enum record_type type = 0; type < RECORD_APPENDED; type++) {
        buffer_format(output, "| `%s` | ", record_name(type));
        buffer_format(output, " | %s |\n", record_describe(type, output));
    }
    buffer_append_string(output, rest + 1);
}
