#pragma once

/* Turns the records in a session's rings into rows. The job can write anything there, so each is checked. */

#include "record/target.h"
#include "record/ticks.h"
#include "wire/session.h"

enum { READER_TORCH, READER_NVTX, READER_PYCALLS, READER_MEMORY, READER_STEPS, READER_COUNT };

/* Zero it, then set the first three. */
struct probe_rows {
    struct target *target;
    struct session *session;
    int64_t clock_offset_ns; /* of the job's time namespace from ours */

    uint32_t burst; /* its number, from 0 */
    uint64_t gpu_position, call_position;
    int64_t rejected[PROBE_SOURCE_COUNT]; /* records with no usable time or kind */
    struct intern_table name_offsets, inner_tids;
    LIST(uint32_t) names; /* by id in name_offsets */
    LIST(pid_t) tids;     /* by id in inner_tids */
    thread_map threads;
    struct tick_clock clock;
    void *readers[READER_COUNT]; /* the state of each */
};

/* Reads the part of the session that is one source's. It counts `target->events` and `rejected` itself. */
struct probe_reader {
    void *(*open)(struct probe_rows *rows);
    /* Moves a batch that takes about a millisecond at most. True if more may be waiting. */
    bool (*drain)(void *state);
    /* Stores what was still open at `end_ns`, on our clock, and frees the state. */
    void (*close)(void *state, int64_t end_ns);
    /* For `doctor`, of a process that the probe can be loaded into; NULL for the node. */
    void (*check)(const struct process *process, check_list *checks);
    /* For a source that rests: stores what was still open when it stopped, and reads on. */
    void (*end_burst)(void *state, int64_t end_ns);
};

extern const struct probe_reader torch_reader, nvtx_reader, pycalls_reader, memory_reader, steps_reader;
extern const struct probe_reader *const probe_readers[READER_COUNT];

/* For readers. The first gives the id of a name in the session, demangled; the second a copy of its text. */
uint32_t probe_rows_name(struct probe_rows *rows, uint32_t offset);
char *probe_rows_text(const struct probe_rows *rows, uint32_t offset);
/* Our number for a thread of the job, whose name it stores. */
pid_t probe_rows_tid(struct probe_rows *rows, pid_t inner_tid);

/* Whether two times of the job's make a span. CUPTI gives 0 for work that had not finished. */
static inline bool probe_times_are_valid(int64_t start_ns, int64_t end_ns) {
    return start_ns > 0 && end_ns >= start_ns && end_ns < INT64_MAX / 4;
}

void probe_rows_open(struct probe_rows *rows);
/* Moves a bounded batch. True if more may be waiting. */
bool probe_rows_drain(struct probe_rows *rows);
void probe_rows_close(struct probe_rows *rows);
