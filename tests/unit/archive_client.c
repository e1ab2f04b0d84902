/* Makes calls of the archive all at once, for tests that have an S3 server, and prints a line for
 * each in their order.
 *
 *     archive_client URL TIMEOUT_MS [put|get|remove FOLDER NAME FILE]... */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/memory.h"
#include "base/text.h"
#include "log/archive/archive.h"

enum {
    CALL_WORDS = 4
};

struct call {
    const char *file;
    char *outcome;
};

static void read_file(struct buffer *bytes, const char *path)
{
    FILE *file = memory_require(fopen(path, "rbe"));
    char block[4096];
    while (!feof(file) && !ferror(file))
        buffer_append(bytes, block, fread(block, 1, sizeof block, file));
    fclose(file);
}

static void on_answer(void *context, const struct archive_reply *reply)
{
    static const char *const words[] = {"ok", "missing: ", "failed: "};
    struct call *call = context;
    call->outcome =
        memory_format("%s%s", words[reply->status], reply->problem ? reply->problem : "");
    if (!reply->bytes)
        return;
    FILE *file = memory_require(fopen(call->file, "wbe"));
    fwrite(buffer_string(reply->bytes), 1, reply->bytes->length, file);
    fclose(file);
}

static void start(struct archive *archive, char **words, struct call *call)
{
    call->file = words[3];
    if (text_equal(words[0], "put")) {
        struct buffer bytes = {0};
        read_file(&bytes, call->file);
        archive_put(archive, words[1], words[2], &bytes, on_answer, call);
    } else if (text_equal(words[0], "get")) {
        archive_get(archive, words[1], words[2], on_answer, call);
    } else {
        archive_remove(archive, words[1], on_answer, call);
    }
}

int main(int argument_count, char **arguments)
{
    signal(SIGPIPE, SIG_IGN);
    json_initialize();
    struct error error = {.message = "too few arguments"};
    struct archive_settings *settings =
        argument_count > 3 ? archive_settings_parse(arguments[1], NULL, &error) : NULL;
    if (!settings) {
        fprintf(stderr, "%s\n", error.message);
        return EXIT_FAILURE;
    }
    settings->timeout_ms = strtoll(arguments[2], NULL, 10);

    uv_loop_t loop;
    uv_loop_init(&loop);
    struct http_client *http = http_client_create(&loop);
    struct archive *archive = archive_open(&loop, http, settings);
    size_t count = (size_t)(argument_count - 3) / CALL_WORDS;
    struct call *calls = memory_allocate(count * sizeof *calls);
    for (size_t index = 0; index < count; index++)
        start(archive, arguments + 3 + index * CALL_WORDS, &calls[index]);
    for (size_t index = 0; index < count; index++) {
        while (!calls[index].outcome)
            uv_run(&loop, UV_RUN_ONCE);
        puts(calls[index].outcome);
        free(calls[index].outcome);
    }

    archive_close(archive);
    http_client_free(http);
    uv_run(&loop, UV_RUN_DEFAULT);
    archive_settings_free(settings);
    free(calls);
    return uv_loop_close(&loop) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
