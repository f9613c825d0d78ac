#pragma once

/* Header only: the probe uses it too, and links nothing of base. */

#include <stdint.h>
#include <string.h>

static inline uint64_t hash_word(uint64_t hash, uint64_t word) {
    hash = (hash ^ word) * UINT64_C(0x9e3779b97f4a7c15);
    return hash ^ hash >> 32;
}

static inline uint64_t hash_bytes(const void *bytes, size_t size) {
    const unsigned char *at = bytes, *end = at + size;
    uint64_t hash = size, word;
    for (; end - at >= 8; at += 8) {
        memcpy(&word, at, 8);
        hash = hash_word(hash, word);
    }
    if (at == end)
        return hash;
    uint32_t half = 0;
    if (end - at >= 4) {
        memcpy(&half, at, 4);
        at += 4;
    }
    for (word = half; at < end; at++)
        word = word << 8 | *at;
    return hash_word(hash, word);
}
