#include "log/segment/manifest.h"

#include <stdlib.h>

#include "base/json.h"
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

bool manifest_add_blob(struct manifest *manifest, const char *hash)
{
    bool is_new = table_add(&manifest->blob_set, hash);
    if (is_new)
        list_append(&manifest->blobs, memory_copy_string(hash));
    return is_new;
}

static void read_offsets(struct offsets *offsets, const cJSON *array, int64_t last)
{
    JSON_EACH (item, array) {
        if (item->valuedouble > 0 && item->valuedouble <= (double)last)
            offsets_append(offsets, (int64_t)item->valuedouble);
    }
}

bool manifest_parse(struct manifest *manifest, const struct buffer *text, int64_t sealed_offset)
{
    struct error error;
    cJSON *json = json_parse_stored(buffer_string(text), text->length, &error);
    read_offsets(&manifest->segments, json_get(json, "segments"), sealed_offset);
    read_offsets(&manifest->checkpoints, json_get(json, "checkpoints"), sealed_offset);
    JSON_EACH (hash, json_get(json, "blobs")) {
        if (cJSON_IsString(hash))
            manifest_add_blob(manifest, hash->valuestring);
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
    cJSON *blobs = cJSON_AddArrayToObject(json, "blobs");
    LIST_EACH (const char, hash, &manifest->blobs)
        json_append(blobs, cJSON_CreateString(hash));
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
