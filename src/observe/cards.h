#pragma once

/* The node's GPUs and who uses them, from the host's NVML. */

#include "base/error.h"
#include "base/memory.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct card_user {
    pid_t pid;
    int64_t memory_bytes; /* -1 if the driver does not say */
};

struct card {
    char uuid[96], name[96];
    int64_t memory_total_bytes, memory_used_bytes;
    int compute_major, compute_minor; /* 0 if unknown */
    bool is_saturated_by_one;         /* one process uses it, and it had no idle moment in the last sample */
    LIST(struct card_user) users;
};

struct cards {
    LIST(struct card) list; /* in nvidia-smi's order */
    char driver_version[96];
    int cuda_major;
    /* NVML's pids are of the host's pid namespace or of ours, depending on the driver. If they may be
     * foreign, no card has users. */
    bool pids_are_foreign;
};

/* Starts NVML, once, and returns its handle for dlsym. It can hang. */
void *cards_load_nvml(struct error *err);
/* `uses_gpu` vouches for a pid: it is asked only where gputap runs in a pid namespace. */
int cards_read(struct cards *cards, bool (*uses_gpu)(pid_t pid), struct error *err);
void cards_free(struct cards *cards);
const struct card_user *card_find_user(const struct card *card, pid_t pid);

/* Between a UUID's bytes and NVML's text for it, GPU-xxxxxxxx-xxxx-... The caller frees the text. */
char *card_uuid_format(const uint8_t bytes[16]);
void card_uuid_parse(const char *text, uint8_t bytes_ret[16]);
