#pragma once

/* The node's GPUs and who uses them, from the host's NVML, T-Head's HGML and amdgpu. */

#include "base/error.h"
#include "base/memory.h"
#include "wire/vendors.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct card_user {
    pid_t pid;
    int64_t memory_bytes; /* -1 if the driver does not say */
};

struct card {
    enum card_maker maker;
    char uuid[96], name[96];
    int64_t memory_total_bytes, memory_used_bytes;
    int compute_major, compute_minor; /* 0 if unknown */
    bool is_saturated_by_one;         /* one process uses it, and it had no idle moment in the last sample */
    LIST(struct card_user) users;
    /* Of AMD's only. */
    char folder[48]; /* in /sys */
    unsigned max_clock_mhz;
};

struct cards {
    LIST(struct card) list;  /* in nvidia-smi's or ppu-smi's order, and then AMD's */
    char driver_version[96]; /* empty if there are only AMD's */
    int cuda_major;          /* 0 without NVIDIA's driver */
    /* The driver's pids are of the host's pid namespace or of ours, depending on the driver. If they may be
     * foreign, no card has users. */
    bool pids_are_foreign;
};

/* NVML, or HGML. That has NVML's functions, layouts and values under its own prefix, as far as they are used.
 */
struct card_library {
    enum card_maker maker;
    const char *file, *prefix, *name, *tool;
};

/* Starts the one that the node has, once. It can hang. */
const struct card_library *cards_load_library(struct error *err);
/* Of the started library, by NVML's name for it. */
void *cards_find_function(const char *name);
/* `uses_gpu` vouches for a pid: it is asked only where gputap runs in a pid namespace. */
int cards_read(struct cards *cards, bool (*uses_gpu)(pid_t pid), struct error *err);
void cards_free(struct cards *cards);
size_t cards_count(const struct cards *cards, enum card_maker maker);
struct card *cards_find(const struct cards *cards, const char *uuid);
const struct card_user *card_find_user(const struct card *card, pid_t pid);

/* Between a UUID's bytes and NVML's text for it, GPU-xxxxxxxx-xxxx-... The caller frees the text. */
char *card_uuid_format(const uint8_t bytes[16]);
void card_uuid_parse(const char *text, uint8_t bytes_ret[16]);
