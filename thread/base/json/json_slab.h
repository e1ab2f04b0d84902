/* Memory for the values of one tree, as it is parsed or copied. Those of a wide tree lie side by
 * side in slabs, where they are several times quicker to make, walk and free than all over the
 * heap. A slab lasts until its last value is freed, on any thread. */
#pragma once

#include <stddef.h>

/* A zeroed struct is ready for a tree. */
struct json_slabs {
    size_t value_count;
    struct json_slab *current;
    size_t used_bytes;  /* of that */
    size_t spare_count; /* of the references to it, which are taken ahead of its values */
};

/* Returns NULL for a value that is better left to malloc(). */
void *json_slabs_allocate(struct json_slabs *slabs, size_t size);

/* For when the tree is whole. */
void json_slabs_end(struct json_slabs *slabs);

void json_slabs_release(void *value);
