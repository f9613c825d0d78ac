#pragma once

/* A stretch of one device's work, as a sequence of names in order of time. */

#include "store/summary/kernels.h"

/* A token is an event's place in struct kernels, counted from 1. */
struct item {
    int64_t start_ns;
    int64_t gap_ns; /* how long the device had been idle */
    uint64_t correlation_id;
    uint32_t token, stream;
    uint32_t ordinal; /* among all the events that were read for the stretch */
};

struct sequence {
    const struct item *items;
    size_t count;
    const struct kernels *kernels;
};

/* How much of the past tells one place in a sequence from another. */
enum context { CONTEXT_NAME, CONTEXT_4_NAMES, CONTEXT_16_NAMES, CONTEXT_COUNT };

/* A hash of the last names. Each is shifted out in time. */
static inline uint64_t context_next(enum context context, uint64_t hash, uint32_t token) {
    uint64_t past = context == CONTEXT_NAME ? 0 : hash << (context == CONTEXT_4_NAMES ? 16 : 4);
    return past + token * UINT64_C(0x9e3779b97f4a7c15);
}

/* The share, from 0 to 1, that two parts have in common in the same order. A run of one name
 * counts once. */
double sequence_likeness(const struct sequence *sequence, size_t left, size_t left_count, size_t right,
                         size_t right_count);

/* A length at which a sequence repeats, and a witness: something that occurs once in each period. */
struct level {
    enum context context;
    uint64_t witness;
    size_t length;                     /* the median distance between witnesses */
    size_t witnesses;                  /* how often it occurs */
    size_t first, last;                /* where */
    size_t sample;                     /* where a period of that very length begins, with a witness */
    size_t regular, exact, short_ones; /* periods within a tenth of it, within a fiftieth, and shorter */
};

/* Appends a level for each length at which the sequence repeats, shortest first. */
void levels_find(const struct sequence *sequence, enum context context, struct row_list *levels);
