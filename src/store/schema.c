#include "store/schema.h"

#include "base/memory.h"
#include "store/rows.h"
#include "store/summary_rows.h"

static const char *const gpu_event_kinds[] = {"kernel", "memcpy", "memset"};
static const char *const api_call_kinds[] = {"launch", "graph_launch", "memcpy", "memset",
                                             "sync",   "malloc",       "free",   "other"};
static const char *const gpu_classes[] = {"compute", "comm", "memcpy", "memset"};
static const char *const gap_threads[] = {"none", "launcher", "gil_holder", "running", "busiest"};

static const struct labels gpu_event_kind_labels = {gpu_event_kinds, COUNT_OF(gpu_event_kinds),
                                                    GPU_EVENT_KERNEL};
const struct labels api_call_kind_labels = {api_call_kinds, COUNT_OF(api_call_kinds), API_CALL_OTHER};
const struct labels gpu_class_labels = {gpu_classes, COUNT_OF(gpu_classes), GPU_CLASS_COMPUTE};
const struct labels gap_thread_labels = {gap_threads, COUNT_OF(gap_threads), GAP_THREAD_NONE};

/* A column takes its type from its member of the struct ROW. */
/* clang-format off */
#define TYPE_OF(member) _Generic(((ROW *)0)->member, int32_t: COLUMN_INT32, uint32_t: COLUMN_UINT32, \
                                 int64_t: COLUMN_INT64, uint64_t: COLUMN_UINT64, char *: COLUMN_TEXT)
#define NAMED(name, member) {name, TYPE_OF(member), offsetof(ROW, member), NULL}
#define COLUMN(member) NAMED(#member, member)
#define LABELLED(member, labels) {#member, COLUMN_LABEL, offsetof(ROW, member), &(labels)}
#define TABLE(columns, row, source) {#columns, sizeof(struct row), columns, COUNT_OF(columns), source}

#define ROW struct name_row
static const struct column names[] = {COLUMN(id), COLUMN(text)};
#undef ROW

#define ROW struct thread_row
static const struct column threads[] = {COLUMN(tid), NAMED("name_id", name)};
#undef ROW

#define ROW struct python_stack_row
static const struct column python_stacks[] = {
    COLUMN(id), COLUMN(parent_id), NAMED("function_id", function), NAMED("file_id", file),
    COLUMN(first_line), COLUMN(line),
};
#undef ROW

#define ROW struct python_sample_row
static const struct column python_samples[] = {
    COLUMN(time_ns), COLUMN(weight_ns), COLUMN(tid), COLUMN(stack_id), COLUMN(holds_gil), COLUMN(on_cpu),
};
#undef ROW

#define ROW struct api_call_row
static const struct column api_calls[] = {
    COLUMN(start_ns), COLUMN(end_ns), LABELLED(kind, api_call_kind_labels), NAMED("name_id", name),
    COLUMN(tid), COLUMN(correlation_id), COLUMN(bytes), COLUMN(address), COLUMN(result),
};
#undef ROW

#define ROW struct gpu_event_row
static const struct column gpu_events[] = {
    COLUMN(start_ns), COLUMN(end_ns), LABELLED(kind, gpu_event_kind_labels), NAMED("name_id", name),
    COLUMN(device), COLUMN(stream), COLUMN(correlation_id), COLUMN(bytes),
    COLUMN(graph_id), COLUMN(graph_node_id),
    NAMED("grid_x", grid[0]), NAMED("grid_y", grid[1]), NAMED("grid_z", grid[2]),
    NAMED("block_x", block[0]), NAMED("block_y", block[1]), NAMED("block_z", block[2]),
    COLUMN(registers), COLUMN(static_shared_bytes), COLUMN(dynamic_shared_bytes),
};
#undef ROW

#define ROW struct device_summary_row
static const struct column device_summary[] = {
    COLUMN(device), COLUMN(start_ns), COLUMN(end_ns),
    COLUMN(busy_ns), COLUMN(compute_ns), COLUMN(comm_ns), COLUMN(memory_ns),
    COLUMN(exposed_comm_ns), COLUMN(exposed_memory_ns), COLUMN(overlap_ns), COLUMN(queued_idle_ns),
    NAMED("compute_events", events[GPU_CLASS_COMPUTE]), NAMED("comm_events", events[GPU_CLASS_COMM]),
    NAMED("memcpy_events", events[GPU_CLASS_MEMCPY]), NAMED("memset_events", events[GPU_CLASS_MEMSET]),
    COLUMN(linked_events),
};
#undef ROW

#define ROW struct kernel_summary_row
static const struct column kernel_summary[] = {
    NAMED("name_id", name), LABELLED(class, gpu_class_labels),
    COLUMN(count), COLUMN(graph_count), COLUMN(bytes),
    COLUMN(total_ns), COLUMN(min_ns), COLUMN(median_ns), COLUMN(p99_ns), COLUMN(max_ns),
    NAMED("grid_x", shape.grid[0]), NAMED("grid_y", shape.grid[1]), NAMED("grid_z", shape.grid[2]),
    NAMED("block_x", shape.block[0]), NAMED("block_y", shape.block[1]), NAMED("block_z", shape.block[2]),
    NAMED("registers", shape.registers), NAMED("shared_bytes", shape.shared_bytes),
};
#undef ROW

#define ROW struct api_summary_row
static const struct column api_summary[] = {
    NAMED("name_id", name), LABELLED(kind, api_call_kind_labels), COLUMN(tid),
    COLUMN(count), COLUMN(failed), COLUMN(total_ns), COLUMN(max_ns), COLUMN(bytes),
    COLUMN(gpu_events), COLUMN(gpu_ns),
};
#undef ROW

#define ROW struct python_summary_row
static const struct column python_summary[] = {
    COLUMN(tid), COLUMN(stack_id), COLUMN(samples), COLUMN(total_ns), COLUMN(on_cpu_ns), COLUMN(gil_ns),
};
#undef ROW

#define ROW struct gpu_gap_row
static const struct column gpu_gaps[] = {
    COLUMN(id), COLUMN(device), COLUMN(start_ns), COLUMN(end_ns), COLUMN(launched_ns),
    NAMED("previous_name_id", previous_name), NAMED("next_name_id", next_name),
    COLUMN(tid), LABELLED(chosen_as, gap_thread_labels),
};
#undef ROW

#define ROW struct idle_stack_row
static const struct column idle_stacks[] = {
    COLUMN(gap_id), COLUMN(stack_id), COLUMN(samples), COLUMN(weight_ns),
};
#undef ROW

#define ROW struct trailing_stack_row
static const struct column trailing_stacks[] = {
    COLUMN(tid), LABELLED(chosen_as, gap_thread_labels), COLUMN(stack_id), COLUMN(samples), COLUMN(weight_ns),
};
#undef ROW
/* clang-format on */

const struct table schema[TABLE_COUNT] = {
    [TABLE_NAMES] = TABLE(names, name_row, NULL),
    [TABLE_THREADS] = TABLE(threads, thread_row, NULL),
    [TABLE_PYTHON_STACKS] = TABLE(python_stacks, python_stack_row, NULL),
    [TABLE_PYTHON_SAMPLES] = TABLE(python_samples, python_sample_row, "python"),
    [TABLE_API_CALLS] = TABLE(api_calls, api_call_row, "cuda"),
    [TABLE_GPU_EVENTS] = TABLE(gpu_events, gpu_event_row, "kernels"),
    [TABLE_DEVICE_SUMMARY] = TABLE(device_summary, device_summary_row, NULL),
    [TABLE_KERNEL_SUMMARY] = TABLE(kernel_summary, kernel_summary_row, NULL),
    [TABLE_API_SUMMARY] = TABLE(api_summary, api_summary_row, NULL),
    [TABLE_PYTHON_SUMMARY] = TABLE(python_summary, python_summary_row, NULL),
    [TABLE_GPU_GAPS] = TABLE(gpu_gaps, gpu_gap_row, NULL),
    [TABLE_IDLE_STACKS] = TABLE(idle_stacks, idle_stack_row, NULL),
    [TABLE_TRAILING_STACKS] = TABLE(trailing_stacks, trailing_stack_row, NULL),
};
