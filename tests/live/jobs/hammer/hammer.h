#pragma once

#include <stdbool.h>
#include <stdint.h>

/* One thing that a thread does over and over. Each round checks its own results. */
struct activity {
    const char *name;
    void (*prepare)(void); /* before any thread starts; may be NULL */
    void (*round)(void);
};

/* Each list ends with a NULL name. */
extern const struct activity computing_activities[], waiting_activities[];

#define CHECK(condition) ((condition) ? (void)0 : fail(__func__, #condition))

_Noreturn void fail(const char *function, const char *condition);
/* Repeats `round` in a process of its own, so that the job gains no thread that gputap could borrow. */
void start_peer(void (*round)(void));
/* Spends a moment outside libc, as every real program does. */
void work_briefly(void);
