#pragma once

/* A sink, as the files that make it up see it. */

#include "import/importer.h"
#include "store/row_list.h"
#include "store/spool.h"

struct sink_threads {
    struct tally rows;  /* thread_row, by the file's pid and tid */
    struct tally names; /* a name, by the same; a pid's own has the tid 0 */
    struct intern_table taken_tids;
    uint32_t made_up;
};

/* The sources that a span counts for. */
enum span_source { SPANS_TORCH, SPANS_PYCALLS, SPANS_NVTX, SPANS_OTHER, SPAN_SOURCE_COUNT };

#define EARLIEST_KEPT 8

/* The starts of the rows that begin after time 0. */
struct starts {
    int64_t count, latest_ns;
    int64_t earliest_ns[EARLIEST_KEPT]; /* in order */
};

struct sink {
    struct spool_stream *stream;
    struct process_info process;
    struct intern_table frames, native_frames, collectives;
    struct sink_threads threads;

    bool has_times;
    bool is_untimed; /* its times only give an order */
    int64_t first_ns, last_ns;
    struct starts starts;
    struct row_list
        held[FIRST_SUMMARY_TABLE]; /* rows of time 0 or before, until the others' times are known */
    int64_t kept[FIRST_SUMMARY_TABLE], lost[FIRST_SUMMARY_TABLE], spans[SPAN_SOURCE_COUNT];
    uint32_t first_lost_name;
    struct intern_table busy_devices;
    uint32_t last_device;
};

struct sink *sink_open(struct spool_stream *stream);
/* Stores what is held back, gives the warnings, moves the process out, and frees the sink. */
void sink_close(struct sink *sink, struct import *import, struct process_info *process_ret);

/* Stores or leaves out the rows that are held, and warns of all that were left out. */
void sink_rows_finish(struct sink *sink, struct import *import);
/* Stores them, and frees them. */
void sink_threads_finish(struct sink *sink);
