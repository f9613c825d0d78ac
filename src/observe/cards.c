#include "observe/cards.h"

#include "base/cleanup.h"
#include "observe/amd_cards.h"
#include "observe/nvml_abi.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define MAX_USERS 1024
#define HOST_PID_NAMESPACE_INODE 0xeffffffcU /* the kernel's PROC_PID_INIT_INO */

/* HGML first, as T-Head's SDK may have a stand-in for NVML. */
static const struct card_library libraries[] = {
    {MAKER_PPU, "libhgml.so", "hgml", "HGML", "ppu-smi"},
    {MAKER_PPU, "/usr/local/PPU_SDK/lib/libhgml.so", "hgml", "HGML", "ppu-smi"},
    {MAKER_NVIDIA, "libnvidia-ml.so.1", "nvml", "NVML", "nvidia-smi"},
};

static struct {
    const struct card_library *library;
    void *handle_of_library;
    int (*init)(void);
    const char *(*describe)(int result);
    int (*driver_version)(char *text_ret, unsigned size);
    int (*cuda_version)(int *version_ret); /* may be NULL */
    int (*count)(unsigned *count_ret);
    int (*handle)(unsigned index, void **device_ret);
    int (*uuid)(void *device, char *text_ret, unsigned size);
    int (*name)(void *device, char *text_ret, unsigned size);
    int (*memory)(void *device, struct nv_ml_memory *memory);
    int (*utilisation)(void *device, struct nv_ml_utilisation *utilisation_ret);
    int (*processes)(void *device, unsigned *count, struct nv_ml_process *processes_ret);
    int (*capability)(void *device, int *major_ret, int *minor_ret); /* may be NULL */
} nvml;

void *cards_find_function(const char *name) {
    AUTO_FREE char *own_name = must_format("%s%s", nvml.library->prefix, name + strlen("nvml"));
    return dlsym(nvml.handle_of_library, own_name);
}

static int start_library(const struct card_library *library, struct error *err) {
    nvml.library = library;
    nvml.handle_of_library = dlopen(library->file, RTLD_LAZY);
    if (!nvml.handle_of_library)
        return error_set(err, "%s is not installed; it comes with the NVIDIA driver", library->file);
    if (!(nvml.init = cards_find_function("nvmlInit_v2")) ||
        !(nvml.describe = cards_find_function("nvmlErrorString")) ||
        !(nvml.driver_version = cards_find_function("nvmlSystemGetDriverVersion")) ||
        !(nvml.count = cards_find_function("nvmlDeviceGetCount_v2")) ||
        !(nvml.handle = cards_find_function("nvmlDeviceGetHandleByIndex_v2")) ||
        !(nvml.uuid = cards_find_function("nvmlDeviceGetUUID")) ||
        !(nvml.name = cards_find_function("nvmlDeviceGetName")) ||
        !(nvml.memory = cards_find_function("nvmlDeviceGetMemoryInfo_v2")) ||
        !(nvml.utilisation = cards_find_function("nvmlDeviceGetUtilizationRates")) ||
        !(nvml.processes = cards_find_function("nvmlDeviceGetComputeRunningProcesses_v3")))
        return error_set(err, "the GPU's driver is too old (%s); install one for CUDA 12 or later",
                         dlerror());
    bool is_nvidias = library->maker == MAKER_NVIDIA;
    nvml.cuda_version = is_nvidias ? cards_find_function("nvmlSystemGetCudaDriverVersion_v2") : NULL;
    nvml.capability = is_nvidias ? cards_find_function("nvmlDeviceGetCudaComputeCapability") : NULL;
    int result = nvml.init();
    if (result != NV_ML_SUCCESS)
        return error_set(err, "%s does not start (%s); check that %s works", library->name,
                         nvml.describe(result), library->tool);
    return 0;
}

const struct card_library *cards_load_library(struct error *err) {
    static pthread_mutex_t loading = PTHREAD_MUTEX_INITIALIZER;
    static bool has_started;
    pthread_mutex_lock(&loading);
    /* The error to tell is that of a library which is installed, or else NVML's. */
    bool any_is_installed = false;
    for (size_t i = 0; i < COUNT_OF(libraries) && !has_started; i++) {
        struct error failure;
        has_started = start_library(&libraries[i], &failure) == 0;
        if (!has_started && (nvml.handle_of_library || !any_is_installed))
            *err = failure;
        any_is_installed |= nvml.handle_of_library != NULL;
    }
    const struct card_library *library = has_started ? nvml.library : NULL;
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

static void read_through_library(struct cards *cards) {
    unsigned count = 0;
    nvml.count(&count);
    nvml.driver_version(cards->driver_version, sizeof cards->driver_version);
    if (nvml.cuda_version)
        nvml.cuda_version(&cards->cuda_major);
    cards->cuda_major /= 1000;
    for (unsigned i = 0; i < count; i++) {
        void *device;
        struct card *card = LIST_APPEND(&cards->list);
        card->maker = nvml.library->maker;
        card->memory_total_bytes = card->memory_used_bytes = -1;
        if (nvml.handle(i, &device) == NV_ML_SUCCESS)
            read_card(device, card);
    }
}

int cards_read(struct cards *cards, bool (*uses_gpu)(pid_t pid), struct error *err) {
    *cards = (struct cards){0};
    bool has_library = cards_load_library(err);
    if (has_library)
        read_through_library(cards);
    amd_cards_read(cards);
    if (!has_library && !cards->list.count)
        return -1;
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

size_t cards_count(const struct cards *cards, enum card_maker maker) {
    size_t count = 0;
    LIST_EACH (card, &cards->list)
        count += card->maker == maker;
    return count;
}

struct card *cards_find(const struct cards *cards, const char *uuid) {
    LIST_EACH (card, &cards->list)
        if (strcmp(card->uuid, uuid) == 0)
            return card;
    return NULL;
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
