#pragma once

#include <stddef.h>

/* Allocation for everything outside the job. Running out of memory ends gputap with a message, which a
 * job survives like any other death of the recorder. */
void *must_calloc(size_t count, size_t size) __attribute__((returns_nonnull));
void *must_resize(void *block, size_t count, size_t size) __attribute__((returns_nonnull));
char *must_strdup(const char *text) __attribute__((returns_nonnull));
char *must_format(const char *format, ...) __attribute__((format(printf, 1, 2), returns_nonnull));

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* A growing array. Zero is the empty list; free(list.items) releases it. */
#define LIST(type)       \
    struct {             \
        type *items;     \
        size_t count;    \
        size_t capacity; \
    }

void *list_grow(void *items, size_t count, size_t *capacity, size_t item_size)
    __attribute__((returns_nonnull));

/* Appends a zeroed item and yields its address, which holds until the next append. */
#define LIST_APPEND(list)                                                                               \
    ((list)->items = list_grow((list)->items, (list)->count, &(list)->capacity, sizeof *(list)->items), \
     &(list)->items[(list)->count++])

#define LIST_EACH(item, list)                                                                                \
    for (__typeof__(*(list)->items) *item = (list)->items; (item) && (item) < (list)->items + (list)->count; \
         (item)++)
