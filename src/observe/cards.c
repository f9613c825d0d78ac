#include "observe/cards.h"

#include "observe/nvml_abi.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define MAX_USERS 1024
#define HOST_PID_NAMESPACE_INODE 0xeffffffcU /* the kernel's PROC_PID_INIT_INO */

static struct {
    void *library; /* once it has started */
    int (*init)(void);
    const char *(*describe)(int result);
    int (*driver_version)(char *text_ret, unsigned size);
    int (*cuda_version)(int *version_ret);
    int (*count)(unsigned *count_ret);
    int (*handle)(unsigned index, void **device_ret);
    int (*uuid)(void *device, char *text_ret, unsigned size);
    int (*name)(void *device, char *text_ret, unsigned size);
    int (*memory)(void *device, struct nv_ml_memory *memory);
    int (*utilisation)(void *device, struct nv_ml_utilisation *utilisation_ret);
    int (*processes)(void *device, unsigned *count, struct nv_ml_process *processes_ret);
    int (*capability)(void *device, int *major_ret, int *minor_ret); /* may be NULL */
} nvml;

static int load_nvml(struct error *err) {
    if (nvml.library)
        return 0;
    void *library = dlopen("libnvidia-ml.so.1", RTLD_LAZY);
    if (!library)
        return error_set(err, "libnvidia-ml.so.1 is not installed; it comes with the NVIDIA driver");
    if (!(nvml.init = dlsym(library, "nvmlInit_v2")) ||
        !(nvml.describe = dlsym(library, "nvmlErrorString")) ||
        !(nvml.driver_version = dlsym(library, "nvmlSystemGetDriverVersion")) ||
        !(nvml.cuda_version = dlsym(library, "nvmlSystemGetCudaDriverVersion_v2")) ||
        !(nvml.count = dlsym(library, "nvmlDeviceGetCount_v2")) ||
        !(nvml.handle = dlsym(library, "nvmlDeviceGetHandleByIndex_v2")) ||
        !(nvml.uuid = dlsym(library, "nvmlDeviceGetUUID")) ||
        !(nvml.name = dlsym(library, "nvmlDeviceGetName")) ||
        !(nvml.memory = dlsym(library, "nvmlDeviceGetMemoryInfo_v2")) ||
        !(nvml.utilisation = dlsym(library, "nvmlDeviceGetUtilizationRates")) ||
        !(nvml.processes = dlsym(library, "nvmlDeviceGetComputeRunningProcesses_v3")))
        return error_set(err, "the NVIDIA driver is too old (%s); install one for CUDA 12 or later",
                         dlerror());
    nvml.capability = dlsym(library, "nvmlDeviceGetCudaComputeCapability");
    int result = nvml.init();
    if (result != NV_ML_SUCCESS)
        return error_set(err, "NVML does not start (%s); check that nvidia-smi works", nvml.describe(result));
    nvml.library = library;
    return 0;
}

void *cards_load_nvml(struct error *err) {
    static pthread_mutex_t loading = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&loading);
    void *library = load_nvml(err) == 0 ? nvml.library : NULL;
    pthread_mutex_unlock(&loading);
    return library;
}

static void read_card(void *device, struct card *card) {
    nvml.uuid(device, card->uuid, sizeof card->uuid);
    nvml.name(device, card->name, sizeof card->name);
    if (nvml.capability &&
        nvml.capability(device, &card->compute_major, &card->compute_minor) != NV_ML_SUCCESS)
        card->compute_major = card->compute_minor = 0;
    struct nv_ml_memory memory = {.version = NV_ML_MEMORY_VERSION};
    bool known = nvml.memory(device, &memory) == NV_ML_SUCCESS;
    card->memory_total_bytes = known ? (int64_t)memory.total : -1;
    card->memory_used_bytes = known ? (int64_t)memory.used : -1;
    struct nv_ml_process processes[MAX_USERS];
    unsigned count = MAX_USERS;
    if (nvml.processes(device, &count, processes) != NV_ML_SUCCESS)
        return;
    struct nv_ml_utilisation busy = {0};
    card->is_saturated_by_one =
        count == 1 && nvml.utilisation(device, &busy) == NV_ML_SUCCESS && busy.kernel_percent >= 99;
    for (unsigned i = 0; i < count; i++)
        *LIST_APPEND(&card->users) =
            (struct card_user){(pid_t)processes[i].pid, (int64_t)processes[i].used_bytes};
}

static bool pids_are_ours(const struct cards *cards, bool (*uses_gpu)(pid_t pid)) {
    struct stat namespace;
    if (stat("/proc/self/ns/pid", &namespace) == 0 && namespace.st_ino == HOST_PID_NAMESPACE_INODE)
        return true;
    LIST_EACH (card, &cards->list)
        LIST_EACH (user, &card->users)
            if (!uses_gpu(user->pid))
                return false;
    return true;
}

int cards_read(struct cards *cards, bool (*uses_gpu)(pid_t pid), struct error *err) {
    *cards = (struct cards){0};
    if (!cards_load_nvml(err))
        return -1;
    unsigned count = 0;
    nvml.count(&count);
    nvml.driver_version(cards->driver_version, sizeof cards->driver_version);
    nvml.cuda_version(&cards->cuda_major);
    cards->cuda_major /= 1000;
    for (unsigned i = 0; i < count; i++) {
        void *device;
        struct card *card = LIST_APPEND(&cards->list);
        card->memory_total_bytes = card->memory_used_bytes = -1;
        if (nvml.handle(i, &device) == NV_ML_SUCCESS)
            read_card(device, card);
    }
    cards->pids_are_foreign = !pids_are_ours(cards, uses_gpu);
    LIST_EACH (card, &cards->list)
        card->users.count = cards->pids_are_foreign ? 0 : card->users.count;
    return 0;
}

void cards_free(struct cards *cards) {
    LIST_EACH (card, &cards->list)
        free(card->users.items);
    free(cards->list.items);
    *cards = (struct cards){0};
}

const struct card_user *card_find_user(const struct card *card, pid_t pid) {
    LIST_EACH (user, &card->users)
        if (user->pid == pid)
            return user;
    return NULL;
}

char *card_uuid_format(const uint8_t bytes[16]) {
    const uint8_t *b = bytes;
    return must_format("GPU-%02x%02x%02x%02x-%02x%02x-%02x%02x-%02x%02x-%02x%02x%02x%02x%02x%02x", b[0], b[1],
                       b[2], b[3], b[4], b[5], b[6], b[7], b[8], b[9], b[10], b[11], b[12], b[13], b[14],
                       b[15]);
}

void card_uuid_parse(const char *text, uint8_t bytes_ret[16]) {
    text += strcspn(text, "-");
    for (int i = 0; i < 16 && *text; i++) {
        text += *text == '-';
        char pair[3] = "";
        text += stpncpy(pair, text, 2) - pair;
        bytes_ret[i] = (uint8_t)strtoul(pair, NULL, 16);
    }
}
