/* A growable array of pointers, none of them NULL. A zeroed struct is an empty list. The list does
 * not own its items unless its holder says so. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct list {
    void **items;
    size_t count;
    size_t capacity;
};

/* Declares `item` as a `type *` and visits each in order. The body may append, but not remove. */
#define LIST_EACH(type, item, list)                                                                \
    for (type * item, **item##_once = &item; item##_once; item##_once = NULL)                      \
        for (size_t item##_index = 0; (item = list_at(list, item##_index)); item##_index++)

/* Returns NULL past the end. */
static inline void *list_at(const struct list *list, size_t index)
{
    return index < list->count ? list->items[index] : NULL;
}

void *list_last(const struct list *list);
void list_append(struct list *list, void *item);
void list_insert(struct list *list, size_t index, void *item);

/* Moves the items of `earlier` to the front, and leaves that list empty. */
void list_prepend(struct list *list, struct list *earlier);

/* For a list of strings, by their bytes. */
void list_sort_strings(struct list *list);

/* Searches from the end. Returns SIZE_MAX if the item is absent. */
size_t list_index(const struct list *list, const void *item);

/* Both keep the order of the rest. Removing an absent item does nothing. */
void *list_remove_at(struct list *list, size_t index);
void list_remove(struct list *list, const void *item);

/* Frees the array, not the items, and leaves the list empty. */
void list_free(struct list *list);

/* The same after free() of each item. */
void list_free_all(struct list *list);
