/* The double of libnvidia-ml.so.1. The first card's users are DOUBLE_NVML_USERS, as "PID:BYTES PID:BYTES",
 * and DOUBLE_NVML_BUSY is its utilisation. DOUBLE_NVML_ERROR keeps the library from starting, and
 * DOUBLE_NVML_NO_CAPABILITY fails that one call. DOUBLE_NVML_REASONS is the card's throttle bits, which halve
 * its clock; DOUBLE_NVML_NO_GPM makes it an older card; DOUBLE_NVML_HANG makes a call hang; and each GPM
 * buffer that is allocated adds a byte to the file DOUBLE_NVML_LOG. */

#include "card.h"
#include "observe/nvml_abi.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

enum { INVALID_ARGUMENT = 2, NOT_FOUND = 6, DRIVER_NOT_LOADED = 9 };

static const char *setting(const char *name, uintptr_t card) {
    const char *value = getenv(name);
    return value && card % CARD_COUNT == 0 ? value : "";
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

/* A handle is the card's number, or that plus CARD_COUNT. */
int nvmlDeviceGetHandleByUUID(const char *uuid, uintptr_t *card_ret) {
    for (uintptr_t card = 0; card < CARD_COUNT; card++) {
        char text[64];
        nvmlDeviceGetUUID(card, text, sizeof text);
        *card_ret = card + CARD_COUNT;
        if (strcmp(text, uuid) == 0)
            return NV_ML_SUCCESS;
    }
    return NOT_FOUND;
}

int nvmlDeviceGetName(uintptr_t card, char *text_ret, unsigned size) {
    (void)card;
    snprintf(text_ret, size, CARD_NAME);
    return NV_ML_SUCCESS;
}

int nvmlDeviceGetCudaComputeCapability(uintptr_t card, int *major_ret, int *minor_ret) {
    *major_ret = 9;
    *minor_ret = 0;
    return *setting("DOUBLE_NVML_NO_CAPABILITY", card) ? NV_ML_CARD_IS_LOST : NV_ML_SUCCESS;
}

int nvmlDeviceGetMemoryInfo_v2(uintptr_t card, struct nv_ml_memory *memory) {
    memory->total = CARD_MEMORY_BYTES;
    memory->used = card % CARD_COUNT == 0 ? CARD_MEMORY_BYTES / 4 : 0;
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

#define GIVES(name, value)                          \
    int name(uintptr_t card, unsigned *value_ret) { \
        (void)card;                                 \
        *value_ret = (value);                       \
        return NV_ML_SUCCESS;                       \
    }
#define GIVES_BY_KIND(name, value)                            \
    int name(uintptr_t card, int kind, unsigned *value_ret) { \
        (void)card;                                           \
        *value_ret = (value);                                 \
        return NV_ML_SUCCESS;                                 \
    }

static unsigned long long throttle_bits(uintptr_t card) {
    return strtoull(setting("DOUBLE_NVML_REASONS", card), NULL, 0);
}

GIVES(nvmlDeviceGetPowerUsage, 412500)
GIVES(nvmlDeviceGetEnforcedPowerLimit, 700000)
GIVES(nvmlDeviceGetPowerManagementDefaultLimit, 750000)
GIVES_BY_KIND(nvmlDeviceGetTemperature, kind == NV_ML_SENSOR_GPU ? 61 : 0)
GIVES_BY_KIND(nvmlDeviceGetClockInfo, kind != NV_ML_CLOCK_SM ? 2619 : throttle_bits(card) ? 990 : 1980)
GIVES_BY_KIND(nvmlDeviceGetMaxClockInfo, kind == NV_ML_CLOCK_SM ? 1980 : 2619)
GIVES_BY_KIND(nvmlDeviceGetPcieThroughput, kind == NV_ML_PCIE_SENT ? 3 : 4)

int nvmlDeviceGetCurrentClocksEventReasons(uintptr_t card, unsigned long long *reasons_ret) {
    while (*setting("DOUBLE_NVML_HANG", card))
        pause();
    *reasons_ret = throttle_bits(card);
    return NV_ML_SUCCESS;
}

/* It sends a KiB each microsecond, and cannot say what it receives. */
int nvmlDeviceGetFieldValues(uintptr_t card, int count, struct nv_ml_field *fields) {
    (void)card;
    for (struct nv_ml_field *field = fields; field < fields + count; field++) {
        field->result = field->id == NV_ML_FIELD_NVLINK_SENT_KIB ? NV_ML_SUCCESS : NV_ML_NOT_SUPPORTED;
        field->type = NV_ML_VALUE_UINT64;
        field->value = clock_now_ns() / MICROSECOND_NS;
    }
    return NV_ML_SUCCESS;
}

int nvmlGpmQueryDeviceSupport(uintptr_t card, struct nv_ml_gpm_support *support) {
    support->is_supported = !*setting("DOUBLE_NVML_NO_GPM", card);
    return support->version == NV_ML_GPM_SUPPORT_VERSION ? NV_ML_SUCCESS : INVALID_ARGUMENT;
}

/* A sample is the time at which it was taken. */
int nvmlGpmSampleAlloc(int64_t **sample_ret) {
    int log = open(setting("DOUBLE_NVML_LOG", 0), O_WRONLY | O_APPEND | O_CREAT, 0600);
    if (log >= 0) {
        dprintf(log, "x");
        close(log);
    }
    *sample_ret = calloc(1, sizeof **sample_ret);
    return NV_ML_SUCCESS;
}

int nvmlGpmSampleFree(int64_t *sample) {
    free(sample);
    return NV_ML_SUCCESS;
}

int nvmlGpmSampleGet(uintptr_t card, int64_t *sample) {
    (void)card;
    *sample = clock_now_ns();
    return NV_ML_SUCCESS;
}

/* A metric's value is its id. Samples that are too close give nonsense, and FP64 is not known. */
int nvmlGpmMetricsGet(struct nv_ml_gpm_request *request) {
    int64_t before_ns = *(int64_t *)request->before, after_ns = *(int64_t *)request->after;
    for (struct nv_ml_gpm_metric *metric = request->metrics; metric < request->metrics + request->count;
         metric++) {
        metric->result = metric->id == NV_ML_GPM_FP64 ? NV_ML_NOT_SUPPORTED : NV_ML_SUCCESS;
        metric->value = before_ns && after_ns - before_ns >= 50 * MILLISECOND_NS ? metric->id : 1e9;
    }
    return request->version == NV_ML_GPM_REQUEST_VERSION ? NV_ML_SUCCESS : INVALID_ARGUMENT;
}
