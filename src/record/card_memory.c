#include "record/card_memory.h"

#include "record/sources.h"

#include <string.h>

static struct device_info *find_device(struct process_info *process, const char *uuid) {
    LIST_EACH (device, &process->devices)
        if (strcmp(device->uuid, uuid) == 0)
            return device;
    return NULL;
}

/* On AMD it can do so only once the job has called HIP, which a hung job does not. */
static bool probe_names_devices(const struct process_info *process, enum card_maker maker) {
    if (maker == MAKER_AMD)
        return process->devices.count && process->devices.items[0].sm_count;
    bool traces_gpu = process->sources.items[SOURCE_ID_KERNELS].state != SOURCE_OFF ||
                      process->sources.items[SOURCE_ID_CUDA].state != SOURCE_OFF;
    return maker == MAKER_NVIDIA && traces_gpu && process->detach != DETACH_NOT_NEEDED;
}

void card_memory_apply(const struct cards *cards, struct process_info *process) {
    LIST_EACH (card, &cards->list) {
        const struct card_user *user = card_find_user(card, (pid_t)process->pid);
        struct device_info *device = find_device(process, card->uuid);
        if (!device && user && !probe_names_devices(process, card->maker)) {
            device = LIST_APPEND(&process->devices);
            *device = (struct device_info){.id = card - cards->list.items,
                                           .name = must_strdup(card->name),
                                           .uuid = must_strdup(card->uuid),
                                           .memory_total_bytes = UNKNOWN_NUMBER,
                                           .memory_used_bytes = UNKNOWN_NUMBER};
        }
        if (!device)
            continue;
        if (card->memory_total_bytes >= 0) {
            device->memory_total_bytes = card->memory_total_bytes;
            device->memory_used_bytes = card->memory_used_bytes;
        }
        if (card->compute_major > 0) {
            device->compute_major = card->compute_major;
            device->compute_minor = card->compute_minor;
        }
        device->process_memory_bytes = user ? user->memory_bytes : UNKNOWN_NUMBER;
    }
}
