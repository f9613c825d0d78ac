#pragma once

/* What gputap needs of nvml.h. tests/unit/capture holds it against NVIDIA's real header. */

#include <stdint.h>

enum { NV_ML_SUCCESS = 0 };

#define NV_ML_MEMORY_VERSION (sizeof(struct nv_ml_memory) | 2U << 24)

struct nv_ml_memory {
    uint32_t version;
    uint64_t total, reserved, free, used;
};

struct nv_ml_process {
    uint32_t pid;
    uint64_t used_bytes; /* all ones if unknown */
    uint32_t gpu_instance, compute_instance;
};

struct nv_ml_utilisation {
    uint32_t kernel_percent, memory_percent;
};
