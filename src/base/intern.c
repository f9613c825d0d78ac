#include "base/intern.h"

#include "base/hash.h"

#include <stdlib.h>
#include <string.h>

/* The hash of one word is reversible, so equal hashes are equal keys. */
static inline bool holds_key(const struct intern_table *table, const struct intern_key *held, uint64_t hash,
                             const void *key, size_t size) {
    return held->hash == hash && held->size == size &&
           (size <= 8 || memcmp(table->bytes + held->offset, key, size) == 0);
}

/* The slot that holds the key, or the free one where it belongs. */
static inline uint32_t *find_slot(const struct intern_table *table, uint64_t hash, const void *key,
                                  size_t size) {
    for (size_t at = hash;; at++) {
        uint32_t *slot = &table->slots[at & (table->slot_count - 1)];
        if (!*slot || holds_key(table, &table->keys.items[*slot - 1], hash, key, size))
            return slot;
    }
}

static void grow_slots(struct intern_table *table) {
    free(table->slots);
    table->slot_count = table->slot_count ? 2 * table->slot_count : 64;
    table->slots = must_calloc(table->slot_count, sizeof *table->slots);
    for (size_t i = 0; i < table->keys.count; i++) {
        const struct intern_key *key = &table->keys.items[i];
        *find_slot(table, key->hash, table->bytes + key->offset, key->size) = i + 1;
    }
}

static size_t keep_bytes(struct intern_table *table, const void *key, size_t size) {
    size_t offset = table->bytes_used;
    table->bytes_used += (size + 8) & ~(size_t)7;
    if (table->bytes_used > table->bytes_capacity) {
        table->bytes_capacity = 2 * table->bytes_used;
        table->bytes = must_resize(table->bytes, table->bytes_capacity, 1);
    }
    memcpy(table->bytes + offset, key, size);
    table->bytes[offset + size] = '\0';
    return offset;
}

uint32_t intern_add(struct intern_table *table, const void *key, size_t size, bool *is_new_ret) {
    if (2 * table->keys.count >= table->slot_count)
        grow_slots(table);
    uint64_t hash = hash_bytes(key, size);
    uint32_t *slot = find_slot(table, hash, key, size);
    if (is_new_ret)
        *is_new_ret = !*slot;
    if (!*slot) {
        struct intern_key kept = {hash, keep_bytes(table, key, size), size};
        *LIST_APPEND(&table->keys) = kept;
        *slot = table->keys.count;
    }
    return *slot;
}

uint32_t intern_find(const struct intern_table *table, const void *key, size_t size) {
    return table->slot_count ? *find_slot(table, hash_bytes(key, size), key, size) : 0;
}

const void *intern_key(const struct intern_table *table, uint32_t id) {
    return table->bytes + table->keys.items[id - 1].offset;
}

void intern_free(struct intern_table *table) {
    free(table->keys.items);
    free(table->slots);
    free(table->bytes);
    *table = (struct intern_table){0};
}
