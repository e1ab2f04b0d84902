#include "base/json/json_slab.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <sys/param.h>

#include "base/memory.h"

enum {
    NARROW_VALUES_MAX = 4096, /* so that the unused end of a slab is small beside its tree */
    SLAB_BYTES = 32 * 1024,
    VALUE_BYTES_MAX = 1024,
};

struct json_slab {
    atomic_size_t reference_count; /* its values, and whoever is filling it */
};

/* A value follows the address of its slab. */
typedef struct json_slab *slab_address;

static void release(struct json_slab *slab)
{
    if (slab && atomic_fetch_sub(&slab->reference_count, 1) == 1)
        free(slab);
}

void *json_slabs_allocate(struct json_slabs *slabs, size_t size)
{
    if (++slabs->value_count <= NARROW_VALUES_MAX || size > VALUE_BYTES_MAX)
        return NULL;
    size = sizeof(slab_address) + roundup(size, sizeof(double));
    if (!slabs->current || slabs->used_bytes + size > SLAB_BYTES) {
        release(slabs->current);
        slabs->current = memory_require(malloc(SLAB_BYTES));
        atomic_init(&slabs->current->reference_count, 1);
        slabs->used_bytes = sizeof *slabs->current;
    }
    slab_address *address = (slab_address *)((char *)slabs->current + slabs->used_bytes);
    *address = slabs->current;
    slabs->used_bytes += size;
    atomic_fetch_add(&slabs->current->reference_count, 1);
    return address + 1;
}

void json_slabs_end(struct json_slabs *slabs)
{
    release(slabs->current);
    *slabs = (struct json_slabs){0};
}

void json_slabs_release(void *value)
{
    release(((slab_address *)value)[-1]);
}
