#include "base/list.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

void *list_last(const struct list *list)
{
    return list->count ? list->items[list->count - 1] : NULL;
}

void list_append(struct list *list, void *item)
{
    assert(item);
    if (list->count == list->capacity) {
        list->capacity = list->capacity ? list->capacity * 2 : 4;
        list->items = memory_resize(list->items, list->capacity * sizeof(void *));
    }
    list->items[list->count++] = item;
}

void list_insert(struct list *list, size_t index, void *item)
{
    assert(index <= list->count);
    list_append(list, item);
    memmove(list->items + index + 1, list->items + index,
            (list->count - 1 - index) * sizeof(void *));
    list->items[index] = item;
}

void list_prepend(struct list *list, struct list *earlier)
{
    LIST_EACH (void, item, list)
        list_append(earlier, item);
    list_free(list);
    *list = *earlier;
    *earlier = (struct list){0};
}

static int compare_strings(const void *left, const void *right)
{
    return strcmp(*(char *const *)left, *(char *const *)right);
}

void list_sort_strings(struct list *list)
{
    if (list->count)
        qsort(list->items, list->count, sizeof *list->items, compare_strings);
}

size_t list_index(const struct list *list, const void *item)
{
    for (size_t index = list->count; index > 0; index--)
        if (list->items[index - 1] == item)
            return index - 1;
    return SIZE_MAX;
}

void *list_remove_at(struct list *list, size_t index)
{
    assert(index < list->count);
    void *item = list->items[index];
    list->count--;
    memmove(list->items + index, list->items + index + 1, (list->count - index) * sizeof(void *));
    return item;
}

void list_remove(struct list *list, const void *item)
{
    size_t index = list_index(list, item);
    if (index != SIZE_MAX)
        list_remove_at(list, index);
}

void list_free(struct list *list)
{
    free(list->items);
    *list = (struct list){0};
}

void list_free_all(struct list *list)
{
    for (size_t index = 0; index < list->count; index++)
        free(list->items[index]);
    list_free(list);
}
