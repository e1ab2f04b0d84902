#include "node/copy/copy.h"

#include <stdlib.h>

#include "base/memory.h"
#include "base/system/work.h"

struct thread_copy *copy_create(void)
{
    return memory_allocate(sizeof(struct thread_copy));
}

static void free_now(void *context)
{
    struct thread_copy *copy = context;
    state_free(&copy->state);
    free(copy);
}

void copy_free(uv_loop_t *loop, struct thread_copy *copy)
{
    if (copy && copy->folded_bytes > COPY_LARGE_BYTES)
        work_start(loop, free_now, NULL, copy);
    else if (copy)
        free_now(copy);
}
