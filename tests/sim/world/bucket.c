#include "world/bucket.h"

#include <string.h>

#include "log/archive/archive.h"
#include "sim.h"
#include "world/loop.h"

enum operation {
    OPERATION_PUT,
    OPERATION_GET,
    OPERATION_REMOVE,
};

/* These two last until the seed ends. */
struct archive {
    struct process *process;
    struct list requests; /* that have not been performed, in order */
    bool is_closed;
};

struct archive_request {
    struct archive *archive;
    enum operation operation;
    const char *path;
    archive_answered *answered;
    void *context;
    struct buffer bytes;
    enum archive_status status;
};

static struct list
    objects; /* struct archive_request: the puts that took effect, with their bytes */
static size_t unperformed_count;

bool bucket_is_idle(void)
{
    return unperformed_count == 0;
}

void bucket_end(void)
{
    LIST_EACH (struct archive_request, object, &objects)
        buffer_free(&object->bytes);
    list_free(&objects);
}

static void perform(struct archive_request *request)
{
    bool removes = request->operation == OPERATION_REMOVE;
    request->status = request->operation == OPERATION_GET ? ARCHIVE_MISSING : ARCHIVE_OK;
    for (size_t index = objects.count; index-- > 0;) {
        struct archive_request *object = objects.items[index];
        if (strncmp(object->path, request->path, strlen(request->path) + !removes) != 0)
            continue;
        if (request->operation == OPERATION_GET) {
            buffer_append(&request->bytes, object->bytes.data, object->bytes.length);
            request->status = ARCHIVE_OK;
        } else {
            buffer_free(&object->bytes);
            list_remove_at(&objects, index);
        }
    }
    if (request->operation == OPERATION_PUT) {
        struct archive_request *object = sim_allocate(sizeof *object);
        *object = *request;
        request->bytes = (struct buffer){0};
        list_append(&objects, object);
    }
}

static void on_answer(void *context)
{
    struct archive_request *request = context;
    bool is_ok = request->status == ARCHIVE_OK;
    struct archive_reply reply = {request->status, is_ok ? NULL : "the bucket says no",
                                  is_ok && request->operation == OPERATION_GET ? &request->bytes
                                                                               : NULL};
    if (request->answered && !request->archive->is_closed)
        request->answered(request->context, &reply);
    buffer_free(&request->bytes);
}

static void on_arrival(void *context)
{
    static const char *const verbs[] = {"puts", "gets", "removes"};
    struct archive *archive = context;
    struct archive_request *request = list_remove_at(&archive->requests, 0);
    if (!archive->requests.count)
        list_free(&archive->requests);
    unperformed_count--;
    bool fails = sim_trouble(2);
    if (!fails || sim_chance(50))
        perform(request);
    if (fails) {
        request->status = ARCHIVE_FAILED;
        sim_count("archive failed");
    }
    sim_trace("%s %s %s%s", archive->process->name, verbs[request->operation], request->path,
              request->status == ARCHIVE_OK ? "" : " in vain");
    loop_after(archive->process, sim_delay_ms(sim.latency_ms), on_answer, request);
}

static struct archive_request *submit(struct archive_request details)
{
    struct archive_request *request = sim_allocate(sizeof *request);
    *request = details;
    list_append(&request->archive->requests, request);
    unperformed_count++;
    int64_t delay_ms = sim_trouble(1) ? (int64_t)sim_below(15000) : sim_delay_ms(sim.latency_ms);
    loop_after(NULL, delay_ms, on_arrival, request->archive);
    return request;
}

struct archive *archive_open(uv_loop_t *loop, struct http_client *http,
                             const struct archive_settings *settings)
{
    (void)http, (void)settings;
    struct archive *archive = sim_allocate(sizeof *archive);
    archive->process = loop_process_of(loop);
    return archive;
}

void archive_close(struct archive *archive)
{
    if (archive)
        archive->is_closed = true;
}

struct archive_request *archive_put(struct archive *archive, const char *folder, const char *name,
                                    struct buffer *bytes, archive_answered *answered, void *context)
{
    struct buffer taken = *bytes;
    *bytes = (struct buffer){0};
    return submit((struct archive_request){archive, OPERATION_PUT,
                                           sim_format("%s/%s", folder, name), answered, context,
                                           .bytes = taken});
}

struct archive_request *archive_get(struct archive *archive, const char *folder, const char *name,
                                    archive_answered *answered, void *context)
{
    return submit((struct archive_request){
        archive, OPERATION_GET, sim_format("%s/%s", folder, name), answered, .context = context});
}

struct archive_request *archive_remove(struct archive *archive, const char *folder,
                                       archive_answered *answered, void *context)
{
    return submit((struct archive_request){archive, OPERATION_REMOVE, sim_format("%s/", folder),
                                           answered, .context = context});
}

void archive_forget(struct archive_request *request)
{
    if (request)
        request->answered = NULL;
}
