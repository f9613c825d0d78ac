#pragma once

/* What a kernel's name says of its work. */

#include "store/schema.h"

enum kernel_family {
    FAMILY_OTHER,
    FAMILY_GEMM,
    FAMILY_ATTENTION,
    FAMILY_CONVOLUTION,
    FAMILY_NORMALIZATION,
    FAMILY_SOFTMAX,
    FAMILY_POOLING,
    FAMILY_REDUCTION,
    FAMILY_ELEMENTWISE,
    FAMILY_OPTIMIZER,
    FAMILY_EMBEDDING,
    FAMILY_INDEXING,
    FAMILY_SORT,
    FAMILY_ROUTING,
    FAMILY_QUANTIZATION,
    FAMILY_FFT,
    FAMILY_COLLECTIVE,
    FAMILY_COPY,
    FAMILY_COUNT,
};

/* AMD's matrix cores count as tensor cores. */
enum tensor_use { TENSOR_UNKNOWN, TENSOR_NO, TENSOR_YES, TENSOR_USE_COUNT };

struct kernel_nature {
    enum kernel_family family;
    enum tensor_use tensor_cores;
};

extern const struct labels kernel_family_labels;

/* Whether the kernel's class is communication. */
bool kernel_is_comm(const char *name);
struct kernel_nature kernel_nature_of(const char *name);

static inline bool family_multiplies_matrices(enum kernel_family family) {
    return family == FAMILY_GEMM || family == FAMILY_ATTENTION || family == FAMILY_CONVOLUTION;
}
