#pragma once

/* Header only: the probe uses it too, and links nothing of base. */

#include <stdint.h>
#include <time.h>

#define MICROSECOND_NS INT64_C(1000)
#define MILLISECOND_NS INT64_C(1000000)
#define SECOND_NS INT64_C(1000000000)

static inline int64_t clock_read_ns(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * SECOND_NS + now.tv_nsec;
}

/* The one clock of a profile. */
static inline int64_t clock_now_ns(void) {
    return clock_read_ns(CLOCK_MONOTONIC);
}

/* The processor's time stamp counter, which is quicker to read than the clock. */
static inline int64_t clock_ticks(void) {
    return (int64_t)__builtin_ia32_rdtsc();
}

static inline struct timespec clock_to_timespec(int64_t ns) {
    return (struct timespec){.tv_sec = ns / SECOND_NS, .tv_nsec = ns % SECOND_NS};
}

/* A signal may end it early. */
static inline void clock_sleep_ns(int64_t ns) {
    struct timespec span = clock_to_timespec(ns);
    nanosleep(&span, NULL);
}
