#include "store/schema.h"

#include "store/columns.h"
#include "store/cpu/rows.h"
#include "store/flops/rows.h"
#include "store/io/rows.h"
#include "store/memory/rows.h"
#include "store/metrics/rows.h"
#include "store/nvtx/rows.h"
#include "store/pycalls/rows.h"
#include "store/rows.h"
#include "store/source_lines.h"
#include "store/summary/collective_rows.h"
#include "store/summary/delays/rows.h"
#include "store/summary/kernel_rows.h"
#include "store/summary/spots/rows.h"
#include "store/summary/steps/rows.h"
#include "store/summary_rows.h"
#include "store/zoom/rows.h"

static const char *const gpu_event_kinds[] = {"kernel", "memcpy", "memset"};
static const char *const api_call_kinds[] = {"launch", "graph_launch", "memcpy", "memset",
                                             "sync",   "malloc",       "free",   "other"};
static const char *const span_kinds[] = {"operator", "python", "module",  "annotation",     "step",
                                         "other",    "async",  "instant", "gpu_annotation", "gpu_sync"};
static const char *const flow_phases[] = {"start", "step", "end"};
static const char *const gpu_classes[] = {"compute", "comm", "memcpy", "memset"};
static const char *const gap_causes[] = {"unknown",        "host_late",   "sync",
                                         "launch_latency", "stream_wait", "queued"};
static const char *const range_kinds[] = {"operator",   "module", "module_class",
                                          "annotation", "python", "other"};
static const char *const thread_waits[] = {"none", "gil", "lock", "sleep", "disk", "input"};
static const char *const gap_threads[] = {"none", "launcher", "gil_holder", "running", "busiest"};

static const struct labels flow_phase_labels = {flow_phases, COUNT_OF(flow_phases), FLOW_STEP};
const struct labels span_kind_labels = {span_kinds, COUNT_OF(span_kinds), SPAN_OTHER};
const struct labels gpu_event_kind_labels = {gpu_event_kinds, COUNT_OF(gpu_event_kinds), GPU_EVENT_KERNEL};
const struct labels api_call_kind_labels = {api_call_kinds, COUNT_OF(api_call_kinds), API_CALL_OTHER};
const struct labels gpu_class_labels = {gpu_classes, COUNT_OF(gpu_classes), GPU_CLASS_COMPUTE};
const struct labels gap_cause_labels = {gap_causes, COUNT_OF(gap_causes), GAP_UNKNOWN};
const struct labels range_kind_labels = {range_kinds, COUNT_OF(range_kinds), RANGE_OTHER};
const struct labels thread_wait_labels = {thread_waits, COUNT_OF(thread_waits), WAIT_NONE};
const struct labels gap_thread_labels = {gap_threads, COUNT_OF(gap_threads), GAP_THREAD_NONE};

/* clang-format off */
#define ROW struct name_row
static const struct column names[] = {COLUMN(id), COLUMN(text)};
static const struct column args[] = {COLUMN(id), COLUMN(text)};
#undef ROW

#define ROW struct thread_row
static const struct column threads[] = {
    COLUMN(tid), NAMED("name_id", name), NAMED("file_pid_id", file_pid), NAMED("file_tid_id", file_tid),
    NAMED("process_name_id", process_name),
};
#undef ROW

#define ROW struct python_stack_row
static const struct column python_stacks[] = {
    COLUMN(id), COLUMN(parent_id), NAMED("function_id", function), NAMED("file_id", file),
    COLUMN(first_line), COLUMN(line),
};
#undef ROW

#define ROW struct source_line_row
static const struct column source_lines[] = {SOURCE_LINE_COLUMNS};
#undef ROW

#define ROW struct python_sample_row
static const struct column python_samples[] = {
    COLUMN(time_ns), COLUMN(weight_ns), COLUMN(tid), COLUMN(stack_id), COLUMN(holds_gil), COLUMN(on_cpu),
    COLUMN(in_gc), LABELLED(wait, thread_wait_labels), COLUMN(queued_ns),
};
#undef ROW

#define ROW struct collective_spec_row
static const struct column collective_specs[] = {
    COLUMN(id), NAMED("operation_id", operation), NAMED("data_type_id", data_type), COLUMN(in_bytes),
    COLUMN(out_bytes), NAMED("group_id", group), COLUMN(group_size), NAMED("group_ranks_id", group_ranks),
    COLUMN(sequence),
};
#undef ROW

#define ROW struct span_row
static const struct column spans[] = {
    COLUMN(start_ns), COLUMN(end_ns), LABELLED(kind, span_kind_labels), NAMED("name_id", name),
    NAMED("category_id", category), COLUMN(tid), COLUMN(device), COLUMN(external_id), COLUMN(correlation_id),
    COLUMN(stack_id), NAMED("collective_id", collective), NAMED("args_id", args),
};
#undef ROW

#define ROW struct counter_row
static const struct column counters[] = {
    COLUMN(time_ns), NAMED("name_id", name), NAMED("series_id", series), NAMED("category_id", category),
    COLUMN(tid), COLUMN(value),
};
#undef ROW

#define ROW struct flow_row
static const struct column flows[] = {
    COLUMN(time_ns), COLUMN(id), LABELLED(phase, flow_phase_labels), NAMED("name_id", name),
    NAMED("category_id", category), COLUMN(tid),
};
#undef ROW

#define ROW struct api_call_row
static const struct column api_calls[] = {
    COLUMN(start_ns), COLUMN(end_ns), LABELLED(kind, api_call_kind_labels), NAMED("name_id", name),
    COLUMN(tid), COLUMN(correlation_id), COLUMN(bytes), COLUMN(address), COLUMN(result),
    COLUMN(external_id), NAMED("category_id", category), NAMED("args_id", args),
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
    COLUMN(context), COLUMN(external_id), NAMED("operator_name_id", operator_name),
    NAMED("collective_id", collective), NAMED("args_id", args),
};
#undef ROW

#define ROW struct device_summary_row
static const struct column device_summary[] = {
    COLUMN(device), COLUMN(start_ns), COLUMN(end_ns),
    COLUMN(busy_ns), COLUMN(compute_ns), COLUMN(comm_ns), COLUMN(memory_ns),
    COLUMN(exposed_comm_ns), COLUMN(exposed_memory_ns), COLUMN(overlap_ns), COLUMN(queued_idle_ns),
    NAMED("compute_events", events[GPU_CLASS_COMPUTE]), NAMED("comm_events", events[GPU_CLASS_COMM]),
    NAMED("memcpy_events", events[GPU_CLASS_MEMCPY]), NAMED("memset_events", events[GPU_CLASS_MEMSET]),
    COLUMN(linked_events), COLUMN(unlaunched_kernels), COLUMN(early_kernels), COLUMN(unrecorded_ns),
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

#define ACTIVITY_COLUMNS \
    NAMED("annotation_name_id", activity.annotation), NAMED("operator_name_id", activity.operator_name), \
    NAMED("call_name_id", activity.call), NAMED("stack_id", activity.frame)

#define ROW struct gap_summary_row
static const struct column gap_summary[] = {
    COLUMN(device), COLUMN(of_stream), COLUMN(stream), LABELLED(cause, gap_cause_labels),
    COLUMN(count), COLUMN(total_ns), COLUMN(max_ns),
};
#undef ROW

#define ROW struct late_host_row
static const struct column late_host_summary[] = {ACTIVITY_COLUMNS, COLUMN(idle_ns)};
#undef ROW

#define ROW struct host_delay_row
static const struct column host_delays[] = {HOST_DELAY_COLUMNS};
#undef ROW

#define ROW struct host_episode_row
static const struct column host_episodes[] = {HOST_EPISODE_COLUMNS};
#undef ROW

#define ROW struct work_spot_row
static const struct column work_spots[] = {WORK_SPOT_COLUMNS};
#undef ROW

#define ROW struct spot_stack_row
static const struct column spot_stacks[] = {SPOT_STACK_COLUMNS};
#undef ROW

#define ROW struct range_summary_row
static const struct column range_summary[] = {
    LABELLED(kind, range_kind_labels), NAMED("name_id", name), NAMED("stack_id", frame),
    COLUMN(count), COLUMN(total_ns), COLUMN(self_ns), COLUMN(gpu_events), COLUMN(gpu_total_ns), COLUMN(gpu_self_ns),
};
#undef ROW

#define ROW struct kernel_origin_row
static const struct column kernel_origins[] = {
    NAMED("name_id", name), NAMED("call_name_id", origin.call), NAMED("operator_name_id", origin.operator_name),
    NAMED("outer_operator_name_id", origin.outer_operator), NAMED("module_name_id", origin.module),
    NAMED("annotation_name_id", origin.annotation), NAMED("stack_id", origin.frame),
    COLUMN(count), COLUMN(total_ns),
};
#undef ROW

#define ROW struct gpu_gap_row
static const struct column gpu_gaps[] = {
    COLUMN(id), COLUMN(device), COLUMN(start_ns), COLUMN(end_ns), COLUMN(launched_ns),
    NAMED("previous_name_id", previous_name), NAMED("next_name_id", next_name),
    COLUMN(tid), LABELLED(chosen_as, gap_thread_labels), LABELLED(cause, gap_cause_labels), ACTIVITY_COLUMNS,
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

#define ROW struct kernel_shape_row
static const struct column kernel_shapes[] = {KERNEL_SHAPE_COLUMNS};
#undef ROW

#define ROW struct kernel_duration_row
static const struct column kernel_durations[] = {KERNEL_DURATION_COLUMNS};
#undef ROW

#define ROW struct step_summary_row
static const struct column step_summary[] = {STEP_SUMMARY_COLUMNS};
#undef ROW

#define ROW struct collective_event_row
static const struct column collective_events[] = {COLLECTIVE_EVENT_COLUMNS};
#undef ROW

#define ROW struct native_stack_row
static const struct column native_stacks[] = {NATIVE_STACK_COLUMNS};
#undef ROW

#define ROW struct cpu_sample_row
static const struct column cpu_samples[] = {CPU_SAMPLE_COLUMNS};
#undef ROW

#define ROW struct cpu_wait_row
static const struct column cpu_waits[] = {CPU_WAIT_COLUMNS};
#undef ROW

#define ROW struct cpu_time_row
static const struct column cpu_times[] = {CPU_TIME_COLUMNS};
#undef ROW

#define ROW struct cpu_summary_row
static const struct column cpu_summary[] = {CPU_SUMMARY_COLUMNS};
#undef ROW

#define ROW struct cpu_thread_row
static const struct column cpu_threads[] = {CPU_THREAD_COLUMNS};
#undef ROW

#define ROW struct syscall_row
static const struct column syscall_events[] = {SYSCALL_COLUMNS};
#undef ROW

#define ROW struct connection_sample_row
static const struct column connection_samples[] = {CONNECTION_SAMPLE_COLUMNS};
#undef ROW

#define ROW struct syscall_summary_row
static const struct column syscall_summary[] = {SYSCALL_SUMMARY_COLUMNS};
#undef ROW

#define ROW struct connection_summary_row
static const struct column connection_summary[] = {CONNECTION_SUMMARY_COLUMNS};
#undef ROW

#define ROW struct counter_summary_row
static const struct column counter_summary[] = {COUNTER_SUMMARY_COLUMNS};
#undef ROW

#define ROW struct operator_flops_row
static const struct column operator_flops[] = {OPERATOR_FLOPS_COLUMNS};
#undef ROW

#define ROW struct step_flops_row
static const struct column step_flops[] = {STEP_FLOPS_COLUMNS};
#undef ROW

#define ROW struct gc_summary_row
static const struct column gc_summary[] = {GC_SUMMARY_COLUMNS};
#undef ROW

#define ROW struct nvtx_summary_row
static const struct column nvtx_summary[] = {NVTX_SUMMARY_COLUMNS};
#undef ROW

#define ROW struct memory_setting_row
static const struct column memory_settings[] = {MEMORY_SETTING_COLUMNS};
#undef ROW

#define ROW struct memory_event_row
static const struct column memory_events[] = {MEMORY_EVENT_COLUMNS};
#undef ROW

#define ROW struct memory_summary_row
static const struct column memory_summary[] = {MEMORY_SUMMARY_COLUMNS};
#undef ROW

#define ROW struct memory_moment_row
static const struct column memory_moments[] = {MEMORY_MOMENT_COLUMNS};
#undef ROW

#define ROW struct memory_holder_row
static const struct column memory_holders[] = {MEMORY_HOLDER_COLUMNS};
#undef ROW

#define ROW struct memory_step_row
static const struct column memory_steps[] = {MEMORY_STEP_COLUMNS};
#undef ROW

#define ROW struct native_stack_row
static const struct column memory_frames[] = {NATIVE_STACK_COLUMNS};
#undef ROW

#define ROW struct zoom_track_row
static const struct column zoom_tracks[] = {ZOOM_TRACK_COLUMNS};
#undef ROW

#define ROW struct zoom_name_row
static const struct column zoom_names[] = {ZOOM_NAME_COLUMNS};
#undef ROW

#define ROW struct zoom_page_row
static const struct column zoom_pages[] = {ZOOM_PAGE_COLUMNS};
#undef ROW

#define ROW struct zoom_slice_row
static const struct column zoom_slices[] = {ZOOM_SLICE_COLUMNS};
#undef ROW
/* clang-format on */

const struct table schema[TABLE_COUNT] = {
    [TABLE_NAMES] = TABLE(names, name_row),
    [TABLE_ARGS] = TABLE(args, name_row),
    [TABLE_THREADS] = TABLE(threads, thread_row),
    [TABLE_PYTHON_STACKS] = TABLE(python_stacks, python_stack_row),
    [TABLE_SOURCE_LINES] = TABLE(source_lines, source_line_row),
    [TABLE_PYTHON_SAMPLES] = TIMED_TABLE(python_samples, python_sample_row, "python"),
    [TABLE_COLLECTIVE_SPECS] = TABLE(collective_specs, collective_spec_row),
    [TABLE_SPANS] = TIMED_TABLE(spans, span_row, NULL),
    [TABLE_COUNTERS] = TIMED_TABLE(counters, counter_row, NULL),
    [TABLE_FLOWS] = TIMED_TABLE(flows, flow_row, NULL),
    [TABLE_API_CALLS] = TIMED_TABLE(api_calls, api_call_row, "cuda"),
    [TABLE_GPU_EVENTS] = TIMED_TABLE(gpu_events, gpu_event_row, "kernels"),
    [TABLE_DEVICE_SUMMARY] = TABLE(device_summary, device_summary_row),
    [TABLE_KERNEL_SUMMARY] = TABLE(kernel_summary, kernel_summary_row),
    [TABLE_API_SUMMARY] = TABLE(api_summary, api_summary_row),
    [TABLE_PYTHON_SUMMARY] = TABLE(python_summary, python_summary_row),
    [TABLE_GPU_GAPS] = TABLE(gpu_gaps, gpu_gap_row),
    [TABLE_IDLE_STACKS] = TABLE(idle_stacks, idle_stack_row),
    [TABLE_TRAILING_STACKS] = TABLE(trailing_stacks, trailing_stack_row),
    [TABLE_GAP_SUMMARY] = TABLE(gap_summary, gap_summary_row),
    [TABLE_LATE_HOST_SUMMARY] = TABLE(late_host_summary, late_host_row),
    [TABLE_HOST_DELAYS] = TABLE(host_delays, host_delay_row),
    [TABLE_HOST_EPISODES] = TABLE(host_episodes, host_episode_row),
    [TABLE_WORK_SPOTS] = TABLE(work_spots, work_spot_row),
    [TABLE_SPOT_STACKS] = TABLE(spot_stacks, spot_stack_row),
    [TABLE_RANGE_SUMMARY] = TABLE(range_summary, range_summary_row),
    [TABLE_KERNEL_ORIGINS] = TABLE(kernel_origins, kernel_origin_row),
    [TABLE_KERNEL_SHAPES] = TABLE(kernel_shapes, kernel_shape_row),
    [TABLE_KERNEL_DURATIONS] = TABLE(kernel_durations, kernel_duration_row),
    [TABLE_STEP_SUMMARY] = TABLE(step_summary, step_summary_row),
    [TABLE_COLLECTIVE_EVENTS] = TABLE(collective_events, collective_event_row),
    [TABLE_NATIVE_STACKS] = TABLE(native_stacks, native_stack_row),
    [TABLE_CPU_SAMPLES] = TIMED_TABLE(cpu_samples, cpu_sample_row, NULL),
    [TABLE_CPU_WAITS] = TIMED_TABLE(cpu_waits, cpu_wait_row, NULL),
    [TABLE_CPU_TIMES] = TIMED_TABLE(cpu_times, cpu_time_row, NULL),
    [TABLE_CPU_SUMMARY] = TABLE(cpu_summary, cpu_summary_row),
    [TABLE_CPU_THREADS] = TABLE(cpu_threads, cpu_thread_row),
    [TABLE_SYSCALL_EVENTS] = TIMED_TABLE(syscall_events, syscall_row, "syscalls"),
    [TABLE_CONNECTION_SAMPLES] = TIMED_TABLE(connection_samples, connection_sample_row, NULL),
    [TABLE_SYSCALL_SUMMARY] = TABLE(syscall_summary, syscall_summary_row),
    [TABLE_CONNECTION_SUMMARY] = TABLE(connection_summary, connection_summary_row),
    [TABLE_COUNTER_SUMMARY] = TABLE(counter_summary, counter_summary_row),
    [TABLE_OPERATOR_FLOPS] = TABLE(operator_flops, operator_flops_row),
    [TABLE_STEP_FLOPS] = TABLE(step_flops, step_flops_row),
    [TABLE_NVTX_SUMMARY] = TABLE(nvtx_summary, nvtx_summary_row),
    [TABLE_GC_SUMMARY] = TABLE(gc_summary, gc_summary_row),
    [TABLE_MEMORY_SETTINGS] = TABLE(memory_settings, memory_setting_row),
    [TABLE_MEMORY_EVENTS] = TIMED_TABLE(memory_events, memory_event_row, "memory"),
    [TABLE_MEMORY_SUMMARY] = TABLE(memory_summary, memory_summary_row),
    [TABLE_MEMORY_MOMENTS] = TABLE(memory_moments, memory_moment_row),
    [TABLE_MEMORY_HOLDERS] = TABLE(memory_holders, memory_holder_row),
    [TABLE_MEMORY_STEPS] = TABLE(memory_steps, memory_step_row),
    [TABLE_MEMORY_FRAMES] = TABLE(memory_frames, native_stack_row),
    [TABLE_ZOOM_TRACKS] = TABLE(zoom_tracks, zoom_track_row),
    [TABLE_ZOOM_NAMES] = TABLE(zoom_names, zoom_name_row),
    [TABLE_ZOOM_PAGES] = TABLE(zoom_pages, zoom_page_row),
    [TABLE_ZOOM_SLICES] = TABLE(zoom_slices, zoom_slice_row),
};
