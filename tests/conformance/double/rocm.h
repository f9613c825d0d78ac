#pragma once

/* What the doubles of HIP and roctracer share, in the way that ROCm's source has it. */

#include "base/clock.h"
#include "probe/gpu/amd/abi.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

/* clang-format off */
#define HIP_CALLS(X) \
    X(hipExtModuleLaunchKernel, 65) X(hipFree, 69) X(hipHostFree, 90) X(hipHostMalloc, 93) X(hipMalloc, 108) \
    X(hipMemcpyAsync, 134) X(hipMemcpyDtoH, 138) X(hipMemcpyHtoD, 144) X(hipMemsetD8, 164) \
    X(hipModuleLaunchKernel, 169) X(hipStreamBeginCapture, 219) X(hipStreamEndCapture, 220) \
    X(hipStreamSynchronize, 199)
/* clang-format on */
#define CALL_ID(name, id) ID_##name = (id),
enum { HIP_CALLS(CALL_ID) CALL_ID_LIMIT = 256 };

/* It lies in the frame of each HIP call. The tracer sets the id and the two functions. */
struct traced_call {
    union {
        struct amd_call_data data;
        char bytes_in_rocm_6_2[1520];
    };
    uint64_t start, private;
    void (*enter)(uint32_t id, struct traced_call *call), (*exit)(uint32_t id, struct traced_call *call);
};

/* 0 if it wants the call or the work. Null data only asks. */
typedef int tracer(uint32_t domain, uint32_t id, void *data);

/* HSA's clock is none of the host's. */
#define HSA_CLOCK_LEAD_NS (1000 * SECOND_NS)
