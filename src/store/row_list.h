#pragma once

/* Small tables in memory. */

#include "base/intern.h"

/* Rows of one type. Zero is the empty list; free(list.items) releases it. */
struct row_list {
    void *items;
    size_t count, capacity;
};

/* Appends a zeroed row. Its address holds until the next append. */
static inline void *row_list_append(struct row_list *list, size_t row_size) {
    list->items = list_grow(list->items, list->count, &list->capacity, row_size);
    return (char *)list->items + list->count++ * row_size;
}

/* The head of a loop: `for (EACH_ROW(const struct thread_row, row, &list))`. */
#define EACH_ROW(type, row, list)                                    \
    __typeof__(type) *(row) = (list)->items;                         \
    (row) && (row) < (__typeof__(row))(list)->items + (list)->count; \
    (row)++

/* Rows grouped by a key, in the order of first use. A key must have no padding. */
struct tally {
    struct intern_table keys;
    struct row_list rows;
};

/* The key's row, which is zeroed when new. */
void *tally_row(struct tally *tally, const void *key, size_t key_size, size_t row_size);
#define TALLY_ROW(tally, type, key) ((type *)tally_row(tally, &(key), sizeof(key), sizeof(type)))
/* The key's row, or NULL. */
void *tally_find(const struct tally *tally, const void *key, size_t key_size, size_t row_size);
#define TALLY_FIND(tally, type, key) ((type *)tally_find(tally, &(key), sizeof(key), sizeof(type)))
/* Frees the keys and hands the rows on. */
struct row_list tally_take_rows(struct tally *tally);
void tally_free(struct tally *tally);

/* Unlike qsort, takes an empty list's NULL. */
void rows_sort(void *items, size_t count, size_t row_size, int (*compare)(const void *, const void *));

static inline int compare_numbers(int64_t left, int64_t right) {
    return (left > right) - (left < right);
}
