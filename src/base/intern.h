#pragma once

#include "base/memory.h"

#include <stdbool.h>
#include <stdint.h>

struct intern_key {
    uint64_t hash;
    size_t offset, size;
};

/* Gives each distinct run of bytes a dense id, counted from 1. Zero is the empty table. */
struct intern_table {
    LIST(struct intern_key) keys;
    uint32_t *slots;
    size_t slot_count;
    char *bytes;
    size_t bytes_used, bytes_capacity;
};

/* is_new_ret may be NULL. */
uint32_t intern_add(struct intern_table *table, const void *key, size_t size, bool *is_new_ret);
/* 0 if the key was never added. */
uint32_t intern_find(const struct intern_table *table, const void *key, size_t size);
/* The key's bytes, 8-aligned and followed by a NUL. They move at the next intern_add. */
const void *intern_key(const struct intern_table *table, uint32_t id);
void intern_free(struct intern_table *table);
