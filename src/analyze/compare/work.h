#pragma once

/* What ran in some stretch of a process, by name, and how two such stretches differ. */

#include "store/stack_tree.h"
#include "store/summary_rows.h"

enum work_kind {
    WORK_KERNEL, /* or copy, or memset */
    WORK_OPERATOR,
    WORK_ANNOTATION,
    WORK_CUDA_CALL,
    WORK_PYTHON_CALL,
    WORK_PYTHON_SAMPLE,
    WORK_KINDS, /* of those above, which go by a name that was recorded */

    /* What two runs have in common whatever their frameworks. */
    WORK_STAGE = WORK_KINDS,
    WORK_KERNEL_FAMILY,
    WORK_OPERATOR_FAMILY,
    WORK_ALL_KINDS,
};

struct work_amount {
    int64_t count;              /* of runs, calls or samples */
    int64_t self_ns, total_ns;  /* on the host */
    int64_t gpu_events, gpu_ns; /* of a range: what was launched while it was the innermost of its kind */
};

struct work_name {
    enum work_kind kind;
    enum gpu_class class; /* of a kernel */
    const char *text;     /* NULL for the GPU work that no range of this kind launched */
    const char *file;     /* of a Python function, or NULL */
    int line;
    uint32_t value; /* of a stage or a family: its enum */
};

struct work {
    struct work_name name;
    struct work_amount amount;
};

typedef LIST(struct work) work_list;

struct difference {
    struct work_name name;
    struct work_amount sides[2];
};

typedef LIST(struct difference) difference_list;

/* As in JSON. */
extern const char *const work_kind_keys[WORK_ALL_KINDS];

void work_amount_add(struct work_amount *sum, const struct work_amount *part);
/* Names match by their text, so the sides may be of different processes or profiles. The rows go by kind, and
 * then by the larger of the changes in `self_ns` and `gpu_ns`, largest first. */
difference_list differences_find(const work_list sides[2]);
