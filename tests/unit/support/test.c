#include "test.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

cJSON *test_json(const char *quoted)
{
    char *text = memory_copy_string(quoted);
    for (char *quote = text; (quote = strchr(quote, '\''));)
        *quote = '"';
    struct error error;
    cJSON *json = json_parse(text, strlen(text), &error);
    free(text);
    if (!json)
        fail_msg("%s: %s", quoted, error.message);
    return json;
}

void test_read_corpus(struct buffer *contents, const char *path)
{
    const char *root = getenv("AGUI_CORPUS_DIR");
    if (!root)
        skip();
    char *whole_path = memory_format("%s/%s", root, path);
    FILE *file = fopen(whole_path, "rb");
    if (file) {
        char block[4096];
        for (size_t length; (length = fread(block, 1, sizeof block, file));)
            buffer_append(contents, block, length);
        fclose(file);
    } else {
        fail_msg("cannot read %s", whole_path);
    }
    free(whole_path);
}
