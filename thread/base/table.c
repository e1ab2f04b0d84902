#include "base/table.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "base/memory.h"

struct table_entry {
    struct table_entry *next;
    void *value;
    uint64_t hash;
    char key[];
};

static uint64_t hash_seed;

void table_seed(uint64_t seed)
{
    hash_seed = seed;
}

static uint64_t hash_of(const char *key)
{
    return hash_bytes(hash_seed, key, strlen(key));
}

/* The link that points to the key's entry, or the empty link where that entry would go. */
static struct table_entry **find(const struct table *table, const char *key, uint64_t hash)
{
    struct table_entry **link = &table->buckets[hash & (table->bucket_count - 1)];
    while (*link && ((*link)->hash != hash || strcmp((*link)->key, key) != 0))
        link = &(*link)->next;
    return link;
}

static void grow(struct table *table)
{
    size_t bucket_count = table->bucket_count ? table->bucket_count * 2 : 8;
    struct table_entry **buckets = memory_allocate(bucket_count * sizeof(void *));
    for (size_t index = 0; index < table->bucket_count; index++) {
        while (table->buckets[index]) {
            struct table_entry *entry = table->buckets[index];
            table->buckets[index] = entry->next;
            entry->next = buckets[entry->hash & (bucket_count - 1)];
            buckets[entry->hash & (bucket_count - 1)] = entry;
        }
    }
    free(table->buckets);
    table->buckets = buckets;
    table->bucket_count = bucket_count;
}

void *table_get(const struct table *table, const char *key)
{
    const struct table_entry *entry = table->count ? *find(table, key, hash_of(key)) : NULL;
    return entry ? entry->value : NULL;
}

void table_put(struct table *table, const char *key, void *value)
{
    assert(value);
    if (table->count == table->bucket_count)
        grow(table);
    uint64_t hash = hash_of(key);
    struct table_entry **link = find(table, key, hash);
    if (!*link) {
        size_t size = strlen(key) + 1;
        *link = memory_allocate(sizeof **link + size);
        (*link)->hash = hash;
        memcpy((*link)->key, key, size);
        table->count++;
    }
    (*link)->value = value;
}

void table_remove(struct table *table, const char *key)
{
    if (!table->count)
        return;
    struct table_entry **link = find(table, key, hash_of(key));
    struct table_entry *entry = *link;
    if (!entry)
        return;
    *link = entry->next;
    free(entry);
    table->count--;
}

bool table_add(struct table *table, const char *key)
{
    static char member;
    if (table_get(table, key))
        return false;
    table_put(table, key, &member);
    return true;
}

void table_values(const struct table *table, struct list *values)
{
    for (size_t index = 0; index < table->bucket_count; index++)
        for (struct table_entry *entry = table->buckets[index]; entry; entry = entry->next)
            list_append(values, entry->value);
}

void table_merge(struct table *table, struct table *other, void (*free_value)(void *value))
{
    bool is_swapped = other->count > table->count;
    struct table smaller = is_swapped ? *table : *other;
    if (is_swapped)
        *table = *other;
    *other = (struct table){0};
    for (size_t index = 0; index < smaller.bucket_count; index++) {
        for (struct table_entry *entry = smaller.buckets[index]; entry; entry = entry->next) {
            void *rival = table_get(table, entry->key);
            if (!rival || is_swapped)
                table_put(table, entry->key, entry->value);
            if (rival && free_value)
                free_value(is_swapped ? rival : entry->value);
        }
    }
    table_free(&smaller);
}

void table_keys(const struct table *table, struct list *keys)
{
    for (size_t index = 0; index < table->bucket_count; index++)
        for (struct table_entry *entry = table->buckets[index]; entry; entry = entry->next)
            list_append(keys, entry->key);
}

void table_free(struct table *table)
{
    table_free_all(table, NULL);
}

void table_free_all(struct table *table, void (*free_value)(void *value))
{
    for (size_t index = 0; index < table->bucket_count; index++) {
        while (table->buckets[index]) {
            struct table_entry *entry = table->buckets[index];
            table->buckets[index] = entry->next;
            if (free_value)
                free_value(entry->value);
            free(entry);
        }
    }
    free(table->buckets);
    *table = (struct table){0};
}
