#include "log/segment/manifest.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/json/json.h"
#include "base/memory.h"

void offsets_append(struct offsets *offsets, int64_t offset)
{
    offsets->items = memory_resize(offsets->items, (offsets->count + 1) * sizeof offset);
    offsets->items[offsets->count++] = offset;
}

size_t offsets_count_through(const struct offsets *offsets, int64_t offset)
{
    size_t count = offsets->count;
    while (count > 0 && offsets->items[count - 1] > offset)
        count--;
    return count;
}

bool manifest_add_blob(struct manifest *manifest, const char *hash, int64_t offset)
{
    if (!table_add(&manifest->blob_set, hash))
        return false;
    struct manifest_blob *blob = memory_allocate(sizeof *blob);
    blob->offset = offset;
    snprintf(blob->hash, sizeof blob->hash, "%s", hash);
    list_append(&manifest->blobs, blob);
    return true;
}

static bool is_within(const cJSON *offset, int64_t last)
{
    return offset->valuedouble > 0 && offset->valuedouble <= (double)last;
}

static void read_offsets(struct offsets *offsets, const cJSON *array, int64_t last)
{
    JSON_EACH (item, array) {
        if (is_within(item, last))
            offsets_append(offsets, (int64_t)item->valuedouble);
    }
}

bool manifest_parse(struct manifest *manifest, const struct buffer *text, int64_t sealed_offset)
{
    struct error error;
    cJSON *json = json_parse_stored(buffer_string(text), text->length, &error);
    read_offsets(&manifest->segments, json_get(json, "segments"), sealed_offset);
    read_offsets(&manifest->checkpoints, json_get(json, "checkpoints"), sealed_offset);
    JSON_EACH (blob, json_get(json, "blobs")) {
        if (blob->string && is_within(blob, sealed_offset))
            manifest_add_blob(manifest, blob->string, (int64_t)blob->valuedouble);
    }
    json_free(json);
    const struct offsets *segments = &manifest->segments;
    return segments->count && segments->items[segments->count - 1] == sealed_offset;
}

static void write_offsets(cJSON *json, const char *key, const struct offsets *offsets)
{
    cJSON *array = cJSON_AddArrayToObject(json, key);
    for (size_t index = 0; index < offsets->count; index++)
        json_append(array, cJSON_CreateNumber((double)offsets->items[index]));
}

void manifest_write(struct buffer *text, const struct manifest *manifest)
{
    cJSON *json = cJSON_CreateObject();
    write_offsets(json, "segments", &manifest->segments);
    write_offsets(json, "checkpoints", &manifest->checkpoints);
    cJSON *blobs = cJSON_AddObjectToObject(json, "blobs");
    LIST_EACH (const struct manifest_blob, blob, &manifest->blobs)
        cJSON_AddNumberToObject(blobs, blob->hash, (double)blob->offset);
    json_write(text, json);
    json_free(json);
}

void manifest_free(struct manifest *manifest)
{
    free(manifest->segments.items);
    free(manifest->checkpoints.items);
    list_free_all(&manifest->blobs);
    table_free(&manifest->blob_set);
    *manifest = (struct manifest){0};
}
