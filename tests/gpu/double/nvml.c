/* The double of libnvidia-ml.so.1. The first card's users are DOUBLE_NVML_USERS, as "PID:BYTES PID:BYTES",
 * and DOUBLE_NVML_BUSY is its utilisation. DOUBLE_NVML_ERROR keeps the library from starting, and
 * DOUBLE_NVML_NO_CAPABILITY fails that one call. */

#include "card.h"
#include "observe/nvml_abi.h"

#include <stdlib.h>

enum { INVALID_ARGUMENT = 2, DRIVER_NOT_LOADED = 9, GPU_IS_LOST = 15 };

static const char *setting(const char *name, uintptr_t card) {
    const char *value = getenv(name);
    return value && card == 0 ? value : "";
}

int nvmlInit_v2(void) {
    return getenv("DOUBLE_NVML_ERROR") ? DRIVER_NOT_LOADED : NV_ML_SUCCESS;
}

const char *nvmlErrorString(void) {
    return setting("DOUBLE_NVML_ERROR", 0);
}

int nvmlSystemGetDriverVersion(char *text_ret, unsigned size) {
    snprintf(text_ret, size, "580.1.2");
    return NV_ML_SUCCESS;
}

int nvmlSystemGetCudaDriverVersion_v2(int *version_ret) {
    *version_ret = 13000;
    return NV_ML_SUCCESS;
}

int nvmlDeviceGetCount_v2(unsigned *count_ret) {
    *count_ret = CARD_COUNT;
    return NV_ML_SUCCESS;
}

/* In the reverse of CUDA's order, so that only the UUID can match them. */
int nvmlDeviceGetHandleByIndex_v2(unsigned index, uintptr_t *card_ret) {
    *card_ret = CARD_COUNT - 1 - index;
    return NV_ML_SUCCESS;
}

int nvmlDeviceGetUUID(uintptr_t card, char *text_ret, unsigned size) {
    snprintf(text_ret, size, "GPU-0n1n2n3n-4n5n-6n7n-8n9n-anbncndnenfn");
    for (char *at = text_ret; *at; at++)
        *at = (char)(*at == 'n' ? '0' + (int)card : *at);
    return NV_ML_SUCCESS;
}

int nvmlDeviceGetName(uintptr_t card, char *text_ret, unsigned size) {
    (void)card;
    snprintf(text_ret, size, CARD_NAME);
    return NV_ML_SUCCESS;
}

int nvmlDeviceGetCudaComputeCapability(uintptr_t card, int *major_ret, int *minor_ret) {
    *major_ret = 9;
    *minor_ret = 0;
    return *setting("DOUBLE_NVML_NO_CAPABILITY", card) ? GPU_IS_LOST : NV_ML_SUCCESS;
}

int nvmlDeviceGetMemoryInfo_v2(uintptr_t card, struct nv_ml_memory *memory) {
    memory->total = CARD_MEMORY_BYTES;
    memory->used = card == 0 ? CARD_MEMORY_BYTES / 4 : 0;
    return memory->version == NV_ML_MEMORY_VERSION ? NV_ML_SUCCESS : INVALID_ARGUMENT;
}

int nvmlDeviceGetUtilizationRates(uintptr_t card, struct nv_ml_utilisation *utilisation_ret) {
    utilisation_ret->kernel_percent = strtoul(setting("DOUBLE_NVML_BUSY", card), NULL, 10);
    return NV_ML_SUCCESS;
}

int nvmlDeviceGetComputeRunningProcesses_v3(uintptr_t card, unsigned *count,
                                            struct nv_ml_process *users_ret) {
    char *at = (char *)setting("DOUBLE_NVML_USERS", card);
    for (*count = 0; *at; ++*count) {
        users_ret[*count].pid = strtoul(at, &at, 10);
        users_ret[*count].used_bytes = strtoull(at + 1, &at, 10);
    }
    return NV_ML_SUCCESS;
}
