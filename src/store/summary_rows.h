#pragma once

/* The rows of the small tables that the store derives from a process's events. docs/profile-format.md says
 * what each column means. */

#include <stdbool.h>
#include <stdint.h>

enum gpu_class { GPU_CLASS_COMPUTE, GPU_CLASS_COMM, GPU_CLASS_MEMCPY, GPU_CLASS_MEMSET, GPU_CLASS_COUNT };

/* One per device that ran anything. */
struct device_summary_row {
    int64_t start_ns, end_ns;
    int64_t busy_ns, compute_ns, comm_ns, memory_ns, exposed_comm_ns, exposed_memory_ns, overlap_ns;
    int64_t queued_idle_ns; /* idle although the call that launched the next work had returned */
    int64_t unrecorded_ns;  /* between the bursts of a capture with a budget, so neither busy nor idle */
    int64_t events[GPU_CLASS_COUNT];
    int64_t linked_events;
    int64_t unlaunched_kernels; /* with no call, although calls were being recorded by then */
    int64_t early_kernels;      /* those of them that were launched before the first recorded call */
    uint32_t device;
};

struct launch_shape {
    uint32_t grid[3], block[3];
    uint32_t registers, shared_bytes;
};

/* One per name and class, over all devices. Copies and memsets are here too. */
struct kernel_summary_row {
    int64_t count, graph_count, bytes;
    int64_t total_ns, min_ns, median_ns, p99_ns, max_ns;
    uint32_t name;
    uint32_t class;            /* enum gpu_class */
    struct launch_shape shape; /* the one that took the most time */
};

/* One per name, kind and thread. */
struct api_summary_row {
    int64_t count, failed, total_ns, max_ns, bytes;
    int64_t gpu_events, gpu_ns; /* the work that these calls caused */
    uint32_t name, kind, tid;
};

/* One per thread and stack. */
struct python_summary_row {
    int64_t samples, total_ns, on_cpu_ns, gil_ns;
    uint32_t tid, stack_id;
};

/* Why a gap's samples were taken from one thread, best reason first. */
enum gap_thread {
    GAP_THREAD_NONE,       /* no sample of a thread that qualifies fell in the gap */
    GAP_THREAD_LAUNCHER,   /* it launched the work that ended the gap */
    GAP_THREAD_GIL_HOLDER, /* it held the GIL for most of the gap */
    GAP_THREAD_RUNNING,    /* it ran for most of the gap */
    GAP_THREAD_BUSIEST,    /* every thread mostly waited; this one ran most over the whole capture */
};

enum gap_cause {
    GAP_UNKNOWN,        /* the next work's launch was not recorded */
    GAP_HOST_LATE,      /* the host had not yet launched the next work */
    GAP_SYNC,           /* likewise, because it had been waiting for the GPU to finish */
    GAP_LAUNCH_LATENCY, /* launched in time; the short pause between any two pieces of work */
    GAP_STREAM_WAIT,    /* launched in time, and started when another stream's work allowed */
    GAP_QUEUED,         /* launched in time, and held up by something that the profile does not show */
    GAP_CAUSE_COUNT,
};

static inline bool gap_is_hosts(enum gap_cause cause) {
    return cause == GAP_HOST_LATE || cause == GAP_SYNC;
}

/* One per device and cause, and one per stream and cause. */
struct gap_summary_row {
    int64_t count, total_ns, max_ns;
    uint32_t device, stream;
    uint32_t cause; /* enum gap_cause */
    bool of_stream;
};

/* What a thread is doing, in a few words. Each is 0 for none. */
struct host_activity {
    uint32_t annotation;    /* the innermost; a name */
    uint32_t operator_name; /* the outermost */
    uint32_t call;          /* a name */
    uint32_t frame;         /* a stack whose top is the innermost frame of the user's own code */
};

/* One per activity that kept a device waiting. */
struct late_host_row {
    int64_t idle_ns;
    struct host_activity activity;
};

enum range_kind {
    RANGE_OPERATOR,
    RANGE_MODULE,
    RANGE_MODULE_CLASS,
    RANGE_ANNOTATION,
    RANGE_PYTHON,
    RANGE_OTHER
};

/* One per kind and name of the host's ranges, over all threads. A range within one like it counts once in the
 * totals. A module class has the name of one of its modules. */
struct range_summary_row {
    int64_t count, total_ns, self_ns;
    int64_t gpu_events, gpu_total_ns, gpu_self_ns;
    uint32_t kind; /* enum range_kind */
    uint32_t name, frame;
};

/* Where GPU work comes from. Each is 0 for none. */
struct work_origin {
    uint32_t call, operator_name, outer_operator, module, annotation; /* names */
    uint32_t frame;                                                   /* as in host_activity */
};

/* One for each of the origins that account for most of a kernel's time. */
struct kernel_origin_row {
    int64_t count, total_ns;
    uint32_t name;
    struct work_origin origin;
};

#define GAPS_PER_DEVICE 20

/* One for each of a device's longest gaps. */
struct gpu_gap_row {
    int64_t start_ns, end_ns;
    int64_t launched_ns; /* when the call that launched the next work returned; 0 if it is unknown */
    uint32_t id, device;
    uint32_t previous_name, next_name;
    uint32_t tid;
    uint32_t chosen_as;            /* enum gap_thread */
    uint32_t cause;                /* enum gap_cause */
    struct host_activity activity; /* the one that took longest, where the host was late */
};

/* One per gap and stack: the samples that fell in it. Gap 0 stands for all that are not among the longest. */
struct idle_stack_row {
    int64_t samples, weight_ns;
    uint32_t gap_id, stack_id;
};

/* One per stack that the chosen thread was in between the last GPU event and the end of GPU tracing. */
struct trailing_stack_row {
    int64_t samples, weight_ns;
    uint32_t tid, stack_id;
    uint32_t chosen_as; /* enum gap_thread */
};
