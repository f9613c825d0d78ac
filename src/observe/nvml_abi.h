#pragma once

/* What gputap needs of nvml.h. tests/unit/capture holds it against NVIDIA's real header. */

#include <stdint.h>

enum { NV_ML_SUCCESS = 0, NV_ML_NOT_SUPPORTED = 3, NV_ML_CARD_IS_LOST = 15 };
enum { NV_ML_SENSOR_GPU = 0, NV_ML_CLOCK_SM = 1, NV_ML_CLOCK_MEMORY = 2 };
enum { NV_ML_PCIE_SENT = 0, NV_ML_PCIE_RECEIVED = 1 };
enum { NV_ML_FIELD_NVLINK_SENT_KIB = 138, NV_ML_FIELD_NVLINK_RECEIVED_KIB = 139, NV_ML_VALUE_UINT64 = 3 };

enum {
    NV_ML_REASON_APPLICATION_CLOCKS = 0x2,
    NV_ML_REASON_POWER_CAP = 0x4,
    NV_ML_REASON_HARDWARE = 0x8,
    NV_ML_REASON_SYNC_BOOST = 0x10,
    NV_ML_REASON_SOFTWARE_THERMAL = 0x20,
    NV_ML_REASON_HARDWARE_THERMAL = 0x40,
    NV_ML_REASON_POWER_BRAKE = 0x80,
    NV_ML_REASON_DISPLAY = 0x100,
};

enum {
    NV_ML_GPM_SUPPORT_VERSION = 1,
    NV_ML_GPM_REQUEST_VERSION = 1,
    NV_ML_GPM_SM = 2,
    NV_ML_GPM_OCCUPANCY = 3,
    NV_ML_GPM_TENSOR = 5,
    NV_ML_GPM_DRAM = 10,
    NV_ML_GPM_FP64 = 11,
    NV_ML_GPM_FP32 = 12,
    NV_ML_GPM_FP16 = 13,
    NV_ML_GPM_PCIE_SENT = 20,
    NV_ML_GPM_PCIE_RECEIVED = 21,
    NV_ML_GPM_NVLINK_RECEIVED = 60,
    NV_ML_GPM_NVLINK_SENT = 61,
};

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

struct nv_ml_field {
    uint32_t id, scope;
    int64_t time_us, latency_us;
    int32_t type, result;
    uint64_t value;
};

struct nv_ml_gpm_support {
    uint32_t version, is_supported;
};

struct nv_ml_gpm_metric {
    uint32_t id;
    int32_t result;
    double value;
    const char *texts[3];
};

struct nv_ml_gpm_request {
    uint32_t version, count;
    void *before, *after;
    struct nv_ml_gpm_metric metrics[1024]; /* NVIDIA's array grows with each release */
};
