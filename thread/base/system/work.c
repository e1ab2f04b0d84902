#include "base/system/work.h"

#include <stdlib.h>

#include "base/memory.h"

struct work {
    uv_work_t request;
    void (*run)(void *context);
    void (*finished)(void *context);
    void *context;
};

static void on_thread(uv_work_t *request)
{
    const struct work *work = request->data;
    work->run(work->context);
}

static void on_loop(uv_work_t *request, int status)
{
    (void)status;
    struct work *work = request->data;
    if (work->finished)
        work->finished(work->context);
    free(work);
}

void work_start(uv_loop_t *loop, void (*run)(void *context), void (*finished)(void *context),
                void *context)
{
    struct work *work = memory_allocate(sizeof *work);
    *work = (struct work){{.data = work}, run, finished, context};
    uv_queue_work(loop, &work->request, on_thread, on_loop);
}
