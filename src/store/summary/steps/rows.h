#pragma once

#include "store/schema.h"

#include <stdbool.h>
#include <stdint.h>

/* The categories of spans: a step that the source `steps` saw, a phase of it, and a step that a capture found
 * from the kernel sequence. */
#define STEP_CATEGORY "step"
#define STEP_PHASE_CATEGORY "step_phase"
#define INFERRED_STEP_CATEGORY "inferred_step"
#define EXPORTED_STEP_CATEGORY "gputap_step"

enum step_phase {
    PHASE_DATA_LOADING,
    PHASE_FORWARD,
    PHASE_BACKWARD,
    PHASE_OPTIMIZER,
    PHASE_PREFILL,
    PHASE_DECODE,
    PHASE_COUNT,
};

enum step_kind {
    STEP_KIND_UNKNOWN,
    STEP_KIND_TRAINING,
    STEP_KIND_PREFILL,
    STEP_KIND_DECODE,
    STEP_KIND_MIXED, /* prefill and decode */
    STEP_KIND_COUNT,
};

extern const char *const step_phase_names[PHASE_COUNT], *const step_kind_names[STEP_KIND_COUNT];
extern const struct labels step_kind_labels;

/* "nan", "inf" or "-inf", which JSON has no number for; NULL for any other. */
const char *loss_word(double loss);

/* One per step, in order of their start. A process's steps are all marked or all inferred. The GPU's times
 * are sums over devices, and the four parts make the step's span. */
struct step_summary_row {
    int64_t start_ns, duration_ns;
    int64_t gpu_events;
    int64_t compute_ns, exposed_comm_ns, exposed_memory_ns, idle_ns;
    int64_t comm_ns, memory_ns;
    int64_t phase_ns[PHASE_COUNT];     /* on the host; 0 if it was not seen */
    int64_t phase_gpu_ns[PHASE_COUNT]; /* the durations of the work that was launched in it */
    double loss;
    uint32_t kind;       /* enum step_kind */
    uint32_t batch_size; /* 0 if it is not known */
    uint32_t name;
    uint32_t marks;    /* how many separate stretches of time bear its name; 0 if it is inferred */
    bool is_whole;     /* known to be, as the source `steps` saw both of its ends */
    bool lacks_gpu;    /* GPU tracing was on, but not for all of it; its GPU figures are 0 */
    bool lacks_start;  /* it began notably before `start_ns` */
    bool follows_rest; /* a capture with a budget left out the time, and the steps, since the row before */
    bool has_loss;
    bool has_launches; /* some of its GPU work is linked to a launch, and so to a phase */
    bool more_follow;  /* in the last row: later steps were left out */
};

#define STEP_PHASE_COLUMNS(suffix, member)                                                                  \
    NAMED("data_loading" suffix, member[PHASE_DATA_LOADING]),                                               \
        NAMED("forward" suffix, member[PHASE_FORWARD]), NAMED("backward" suffix, member[PHASE_BACKWARD]),   \
        NAMED("optimizer" suffix, member[PHASE_OPTIMIZER]), NAMED("prefill" suffix, member[PHASE_PREFILL]), \
        NAMED("decode" suffix, member[PHASE_DECODE])

#define STEP_SUMMARY_COLUMNS                                                                          \
    COLUMN(start_ns), COLUMN(duration_ns), NAMED("name_id", name), COLUMN(marks), COLUMN(gpu_events), \
        COLUMN(compute_ns), COLUMN(exposed_comm_ns), COLUMN(exposed_memory_ns), COLUMN(idle_ns),      \
        COLUMN(comm_ns), COLUMN(memory_ns), COLUMN(more_follow), LABELLED(kind, step_kind_labels),    \
        COLUMN(is_whole), COLUMN(lacks_gpu), COLUMN(batch_size), COLUMN(has_loss), COLUMN(loss),      \
        COLUMN(has_launches), COLUMN(lacks_start), COLUMN(follows_rest),                              \
        STEP_PHASE_COLUMNS("_ns", phase_ns), STEP_PHASE_COLUMNS("_gpu_ns", phase_gpu_ns)

/* Later marks or inferred steps are left out, which bounds memory. */
#define MAX_STEPS 1000000

/* What the name of a mark of PyTorch's begins with. Its number follows. */
#define PROFILER_STEP_PREFIX "ProfilerStep#"
