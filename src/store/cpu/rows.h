#pragma once

/* The rows of the source `cpu`. */

#include "store/schema.h"

enum native_frame_kind {
    NATIVE_FRAME_CODE,
    NATIVE_FRAME_PYTHON,
    NATIVE_FRAME_MARK,        /* no code: its name says why frames are missing here */
    NATIVE_FRAME_SYSTEM_CALL, /* in which a thread is blocked */
};

#define NATIVE_MARK_INNER_PYTHON "[inner Python frames unknown]"
#define NATIVE_MARK_GENERATED "[generated code]"
#define NATIVE_MARK_FAILED "[could not be unwound]"

/* How sure the Python frames of a stack are. */
enum python_merge {
    PYTHON_MERGE_NONE,    /* it ran no Python code */
    PYTHON_MERGE_EXACT,   /* read at the very instant of the native frames */
    PYTHON_MERGE_LIKELY,  /* the outer ones, which readings before and after agree on */
    PYTHON_MERGE_MISSING, /* it ran Python code, whose frames are not known */
};

enum cpu_wait_kind {
    CPU_WAIT_BLOCKED,   /* it slept, or waited for a lock, a pipe or a disk */
    CPU_WAIT_PREEMPTED, /* it could have run all along */
};

extern const struct labels native_frame_kind_labels, python_merge_labels, cpu_wait_kind_labels;

/* A node of the tree of all merged stacks: one frame, on top of the stack `parent_id`, whose id is lower. */
struct native_stack_row {
    uint64_t address; /* where a native function starts, as its file counts */
    uint32_t id, parent_id;
    uint32_t function, file; /* names; the file is a library's or a Python source's */
    int32_t line;            /* of a Python frame */
    uint32_t kind;           /* enum native_frame_kind */
};

#define NATIVE_STACK_COLUMNS                                                                                 \
    COLUMN(id), COLUMN(parent_id), LABELLED(kind, native_frame_kind_labels), NAMED("function_id", function), \
        NAMED("file_id", file), COLUMN(line), COLUMN(address)

struct cpu_sample_row {
    int64_t time_ns;
    int64_t weight_ns; /* the CPU time that this sample stands for */
    uint32_t tid;
    uint32_t stack_id;
    uint32_t in_kernel;
    uint32_t python; /* enum python_merge */
};

#define CPU_SAMPLE_COLUMNS                                                                \
    COLUMN(time_ns), COLUMN(weight_ns), COLUMN(tid), COLUMN(stack_id), COLUMN(in_kernel), \
        LABELLED(python, python_merge_labels)

/* From leaving a CPU to having one again. The waits of a thread do not overlap. */
struct cpu_wait_row {
    int64_t start_ns, end_ns;
    int64_t queued_ns; /* its last part, in which the thread could have run; -1 if that is not known */
    int64_t unseen_ns; /* the time of like waits that its stack stands for, which fell between two looks */
    uint32_t tid;
    uint32_t stack_id; /* 0 if it was not read */
    uint32_t kind;     /* enum cpu_wait_kind */
    uint32_t python;   /* enum python_merge */
};

#define CPU_WAIT_COLUMNS                                                                                   \
    COLUMN(start_ns), COLUMN(end_ns), COLUMN(tid), LABELLED(kind, cpu_wait_kind_labels), COLUMN(stack_id), \
        COLUMN(queued_ns), COLUMN(unseen_ns), LABELLED(python, python_merge_labels)

/* What the scheduler counted for one thread in a stretch of time. */
struct cpu_time_row {
    int64_t start_ns, end_ns;
    int64_t measured_ns; /* the stretch's length before any cut, which is what the amounts belong to */
    int64_t on_cpu_ns, queued_ns;
    uint32_t switches;
    uint32_t tid;
};

#define CPU_TIME_COLUMNS                                                                   \
    COLUMN(start_ns), COLUMN(end_ns), COLUMN(tid), COLUMN(measured_ns), COLUMN(on_cpu_ns), \
        COLUMN(queued_ns), COLUMN(switches)

/* One stack of one thread. Stack 0 has the blocked time that no stack accounts for. */
struct cpu_summary_row {
    int64_t samples, on_cpu_ns, kernel_ns;
    int64_t waits, blocked_ns;
    int64_t estimated_ns; /* the part of blocked_ns that was not seen itself */
    uint32_t tid, stack_id;
    uint32_t python; /* enum python_merge */
    uint32_t unused;
};

#define CPU_SUMMARY_COLUMNS                                                                \
    COLUMN(tid), COLUMN(stack_id), LABELLED(python, python_merge_labels), COLUMN(samples), \
        COLUMN(on_cpu_ns), COLUMN(kernel_ns), COLUMN(waits), COLUMN(blocked_ns), COLUMN(estimated_ns)

struct cpu_thread_row {
    int64_t watched_ns, on_cpu_ns, queued_ns, blocked_ns;
    int64_t sampled_ns; /* the weight of its samples */
    int64_t switches;
    uint32_t tid;
    uint32_t is_probe; /* it is gputap's own thread in the job, or one that was started for it */
};

#define CPU_THREAD_COLUMNS                                                                     \
    COLUMN(tid), COLUMN(watched_ns), COLUMN(on_cpu_ns), COLUMN(queued_ns), COLUMN(blocked_ns), \
        COLUMN(sampled_ns), COLUMN(switches), COLUMN(is_probe)
