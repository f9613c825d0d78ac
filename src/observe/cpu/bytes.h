#pragma once

/* Takes DWARF's numbers from bytes that may be forged. A read past the end gives 0 and sets `failed`. */

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

struct bytes {
    const uint8_t *at, *end;
    bool failed;
};

static inline bool bytes_left(const struct bytes *bytes) {
    return !bytes->failed && bytes->at < bytes->end;
}

/* The next `size` bytes, which it passes. */
static inline struct bytes bytes_take(struct bytes *bytes, uint64_t size) {
    bytes->failed |= size > (uint64_t)(bytes->end - bytes->at);
    const uint8_t *start = bytes->at;
    if (!bytes->failed)
        bytes->at += size;
    return (struct bytes){start, bytes->at, bytes->failed};
}

static inline uint64_t bytes_unsigned(struct bytes *bytes, size_t size) {
    uint64_t number = 0;
    struct bytes part = bytes_take(bytes, size);
    if (!part.failed)
        memcpy(&number, part.at, size);
    return number;
}

/* Signed numbers come back sign-extended, so that sums wrap around and never overflow. */
static inline uint64_t extend_sign(uint64_t number, unsigned bits) {
    uint64_t sign = bits < 64 ? UINT64_C(1) << (bits - 1) : 0;
    return (number ^ sign) - sign;
}

static inline uint64_t bytes_signed(struct bytes *bytes, size_t size) {
    return extend_sign(bytes_unsigned(bytes, size), 8 * size);
}

static inline uint64_t bytes_leb(struct bytes *bytes, bool is_signed) {
    uint64_t number = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint64_t byte = bytes_unsigned(bytes, 1);
        number |= (byte & 0x7f) << shift;
        if (byte < 0x80)
            return is_signed ? extend_sign(number, shift + 7) : number;
    }
    bytes->failed = true;
    return 0;
}
