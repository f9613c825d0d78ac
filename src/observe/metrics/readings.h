#pragma once

/* Turns what a meter reads into samples. Zero is the state before the first reading. */

#include "base/intern.h"

/* It holds from its time to that of the next in its series. Its texts live as long as its readings. */
struct sample {
    int64_t time_ns;
    double value;
    const char *name, *series; /* a series may be empty */
    bool is_level;             /* else it is of the time between two readings */
};

typedef LIST(struct sample) sample_list;

struct series_state {
    char *name, *series;
    int64_t read_ns; /* 0 before the first reading */
    uint64_t counter;
};

struct readings {
    int64_t now_ns;    /* set before each reading */
    bool is_last;      /* a process's capture is ending, so leave nothing for later */
    sample_list new;   /* for the caller to empty */
    int64_t resets;    /* intervals that have no sample, since their counter had gone back */
    char trouble[384]; /* what is missing, with the fix; it stays until it is overwritten */
    struct intern_table keys;
    LIST(struct series_state) series; /* by id in `keys` */
};

/* A series gets one sample at most from each reading. */
void readings_level(struct readings *readings, const char *name, const char *series, double value);
/* For a value that is known to be of the time since `since_ns`. */
void readings_mean(struct readings *readings, const char *name, const char *series, int64_t since_ns,
                   double value);
/* Each takes a counter that only grows. The first gives its growth per second, times `scale`, and the second
 * the growth itself. */
void readings_rate(struct readings *readings, const char *name, const char *series, uint64_t counter,
                   double scale);
void readings_count(struct readings *readings, const char *name, const char *series, uint64_t counter);
void readings_trouble(struct readings *readings, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
void readings_free(struct readings *readings);

/* The scale of a rate that makes nanoseconds a percentage of the time. */
#define NS_AS_PERCENT 1e-7
