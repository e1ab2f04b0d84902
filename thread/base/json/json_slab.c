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
    atomic_size_t reference_count; /* of its values, and more while it is being filled */
};

/* A value follows the address of its slab. */
typedef struct json_slab *slab_address;

static void release(struct json_slab *slab, size_t count)
{
    if (slab && atomic_fetch_sub(&slab->reference_count, count) == count)
        free(slab);
}

void *json_slabs_allocate(struct json_slabs *slabs, size_t size)
{
    if (++slabs->value_count <= NARROW_VALUES_MAX || size > VALUE_BYTES_MAX)
        return NULL;
    size = sizeof(slab_address) + roundup(size, sizeof(double));
    if (!slabs->current || slabs->used_bytes + size > SLAB_BYTES) {
        json_slabs_end(slabs);
        slabs->current = memory_require(malloc(SLAB_BYTES));
        slabs->spare_count = SLAB_BYTES;
        atomic_init(&slabs->current->reference_count, slabs->spare_count);
        slabs->used_bytes = sizeof *slabs->current;
    }
    slab_address *address = (slab_address *)((char *)slabs->current + slabs->used_bytes);
    *address = slabs->current;
    slabs->used_bytes += size;
    slabs->spare_count--;
    return address + 1;
}

void json_slabs_end(struct json_slabs *slabs)
{
    release(slabs->current, slabs->spare_count);
    slabs->current = NULL;
}

void json_slabs_release(void *value)
{
    release(((slab_address *)value)[-1], 1);
}
