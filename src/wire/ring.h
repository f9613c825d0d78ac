#pragma once

/* A ring of fixed-size records in shared memory: any thread of the job writes, the recorder reads. Zeroed
 * memory is an empty ring. Every record starts with a `ring_stamp`. */

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* The record's position plus one, once it is whole. */
typedef uint64_t ring_stamp;

struct ring_counters {
    _Alignas(64) _Atomic uint64_t reserved;
    _Atomic uint64_t
        seen_consumed; /* spares the writers the reader's cache line, until the ring looks full */
    _Alignas(64) _Atomic uint64_t consumed;
};

/* Each side's own view. Sizes come from the compiler, never from the shared memory. */
struct ring {
    struct ring_counters *counters;
    char *records;
    size_t record_size, capacity;
};

#define RING_OF(shared)                                                                       \
    ((struct ring){&(shared).counters, (char *)(shared).records, sizeof((shared).records[0]), \
                   sizeof((shared).records) / sizeof((shared).records[0])})

static inline char *ring_slot(struct ring ring, uint64_t position) {
    return ring.records + position % ring.capacity * ring.record_size;
}

/* A slot was last in the recorder's cache. Were it fetched only when written, the job's next atomic operation
 * would wait for that. */
static inline void ring_prefetch(const void *slot) {
    __asm__("prefetchw 512(%0)" : : "r"(slot));
}

/* Takes so many slots in a row. False if the ring is full. It never waits. */
static inline bool ring_reserve(struct ring ring, size_t count, uint64_t *position_ret) {
    uint64_t position = atomic_load_explicit(&ring.counters->reserved, memory_order_relaxed);
    do {
        /* Acquire and release: the reader has copied a slot before it is written again. Signed: the reader
         * may have passed a stale `position`, which the exchange then refreshes. */
        uint64_t consumed = atomic_load_explicit(&ring.counters->seen_consumed, memory_order_acquire);
        if ((int64_t)(position + count - consumed) > (int64_t)ring.capacity) {
            consumed = atomic_load_explicit(&ring.counters->consumed, memory_order_acquire);
            if ((int64_t)(position + count - consumed) > (int64_t)ring.capacity)
                return false;
            atomic_store_explicit(&ring.counters->seen_consumed, consumed, memory_order_release);
        }
    } while (!atomic_compare_exchange_weak(&ring.counters->reserved, &position, position + count));
    *position_ret = position;
    return true;
}

/* False if the ring is full. It never waits. */
static inline bool ring_write(struct ring ring, const void *record) {
    uint64_t position;
    if (!ring_reserve(ring, 1, &position))
        return false;
    char *slot = ring_slot(ring, position);
    for (size_t at = 0; at < ring.record_size; at += 64)
        ring_prefetch(slot + at);
    memcpy(slot + sizeof(ring_stamp), (const char *)record + sizeof(ring_stamp),
           ring.record_size - sizeof(ring_stamp));
    /* Release: the reader must see the payload before it sees the stamp. */
    atomic_store_explicit((_Atomic ring_stamp *)slot, position + 1, memory_order_release);
    return true;
}

/* Copies out the record at *position and steps past it. False if it is not whole yet. */
static inline bool ring_read(struct ring ring, uint64_t *position, void *record_ret) {
    char *slot = ring_slot(ring, *position);
    if (atomic_load_explicit((_Atomic ring_stamp *)slot, memory_order_acquire) != *position + 1)
        return false;
    memcpy(record_ret, slot, ring.record_size);
    /* Release: pairs with the writer's look at `consumed`. */
    atomic_store_explicit(&ring.counters->consumed, ++*position, memory_order_release);
    return true;
}
