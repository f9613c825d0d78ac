#pragma once

/* Turns the records in a session's rings into rows. The job can write anything there, so each is checked. */

#include "record/target.h"
#include "wire/session.h"

/* Zero it, then set the first three. */
struct probe_rows {
    struct target *target;
    struct session *session;
    int64_t clock_offset_ns; /* of the job's time namespace from ours */

    uint64_t gpu_position, call_position;
    int64_t rejected[PROBE_SOURCE_COUNT]; /* records with no usable time or kind */
    struct intern_table name_offsets, inner_tids;
    LIST(uint32_t) names; /* by id in name_offsets */
    LIST(pid_t) tids;     /* by id in inner_tids */
    thread_map threads;
};

/* Moves a bounded batch. True if more may be waiting. */
bool probe_rows_drain(struct probe_rows *rows);
void probe_rows_free(struct probe_rows *rows);
