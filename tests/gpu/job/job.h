#pragma once

#include "api.h"

#define CHECK(condition) ((condition) ? (void)0 : kill_job("a check failed: " #condition))
#define GRAPH_KERNELS 50

/* kernels.c. Each checks what the kernels computed. */
extern const struct kernel scale_kernel;
void launch(const struct kernel *kernel, long count);
void launch_through_driver(long count);
void begin_capture(void);
void add_to_capture(void);
void end_capture(void);
void replay(long count);
/* Returns the address that it allocated. */
uint64_t move_memory(size_t bytes);

/* threads.c */
void start_workers(void (*round)(void), long count);
/* Waits until every worker has made a whole new round. */
void await_workers(void);
/* That many threads, all alive at once, launch ten kernels each. */
void launch_from_crowd(long count);
void round_of_launches(void);
void round_of_replays(void);
void round_of_captures(void);
void round_of_brief_threads(void);
void round_of_forks(void);
void round_of_module_loads(void);

/* scribble.c: writes seeded garbage over the memory that the probe shares with the recorder. */
void scribble_over_records(long seed);
void scribble_over_session(long seed);
