#pragma once

/* Takes one imported process's rows, in any order of time. Calls on one sink must not overlap. Texts may hold
 * any bytes; the ids that stand for them are good in this sink only. */

#include "store/cpu/rows.h"
#include "store/manifest.h"
#include "store/memory/rows.h"
#include "store/rows.h"

/* Longer than any event, and than any trace that is sound. */
#define MAX_DURATION_DAYS 30
#define MAX_DURATION_NS (INT64_C(86400000000000) * MAX_DURATION_DAYS)

struct sink;

/* The importer sets what the file says: pid, rank, world_size, host, command, python_version, clock_offset_ns
 * and devices. The sink sets times and sources, and leaves out cards that ran nothing. */
struct process_info *sink_process(struct sink *sink);
/* Adds the card if it is new, with its memory unknown. The address holds until the next call. */
struct device_info *sink_device(struct sink *sink, uint32_t id);

/* Cut at 64 KiB. It is never demangled. */
uint32_t sink_name(struct sink *sink, const char *text, size_t size);
/* The same for text that ends in a NUL; NULL gives 0. */
uint32_t sink_text(struct sink *sink, const char *text);
/* It holds until the next name is added. */
const char *sink_name_text(const struct sink *sink, uint32_t name);
/* The text of a valid JSON object: those of an event's arguments that have no column. */
uint32_t sink_args(struct sink *sink, const char *json, size_t size);
/* A Python frame on top of a stack, or of none. The row's id is ignored. Equal frames get one id. */
uint32_t sink_frame(struct sink *sink, struct python_stack_row frame);
/* The same for a stack that may hold native frames. */
uint32_t sink_native_frame(struct sink *sink, struct native_stack_row frame);
void sink_memory_setting(struct sink *sink, const char *name, const char *value);
/* The row's id is ignored. Equal ones get one id. */
uint32_t sink_collective(struct sink *sink, struct collective_spec_row spec);

/* The `tid` for rows of the thread that the file calls by these two names. It is the file's own where that is
 * a number above 0 which no other thread has. */
uint32_t sink_thread(struct sink *sink, uint32_t file_pid, uint32_t file_tid);
/* Either may come before or after the rows. A thread that sink_thread never hears of is not stored. */
void sink_name_thread(struct sink *sink, uint32_t file_pid, uint32_t file_tid, uint32_t name);
void sink_name_pid(struct sink *sink, uint32_t file_pid, uint32_t name);

/* A row that ends before it starts, or starts at 0 or before and far from all others, has lost its time. It
 * is left out, counted and warned of. */
void sink_gpu_event(struct sink *sink, const struct gpu_event_row *row);
void sink_api_call(struct sink *sink, const struct api_call_row *row);
void sink_span(struct sink *sink, const struct span_row *row);
void sink_counter(struct sink *sink, const struct counter_row *row);
void sink_flow(struct sink *sink, const struct flow_row *row);
void sink_memory_event(struct sink *sink, const struct memory_event_row *row);
/* Counts a row likewise whose time is missing or no number. `name` may be 0. */
void sink_lost_time(struct sink *sink, enum table_id table, uint32_t name);
