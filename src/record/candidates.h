#pragma once

/* The processes on this node that are worth profiling: those that run Python or have a GPU driver loaded. */

#include "attach/container.h"
#include "attach/survey.h"
#include "observe/cards.h"

struct candidate {
    pid_t pid, parent_pid;
    uid_t uid;
    int64_t rank; /* or -1 */
    char *command;
    const char *framework; /* or else "Python", or the GPU's driver */
    bool uses_gpu;
    struct survey survey;
    struct container container;
};

struct candidates {
    LIST(struct candidate) list; /* GPU users first */
    struct cards cards;
    int hidden_count; /* processes that we may not look into */
};

void candidates_find(struct candidates *candidates);
/* Appends the process if it is one. Zero is the empty list. */
void candidates_consider(struct candidates *candidates, pid_t pid);
void candidates_free(struct candidates *candidates);
/* Appends those that use a GPU, and fails if there is none. */
int candidates_find_gpu_users(pid_list *pids, struct error *err);

/* The name of its owner, or the number. The caller frees. */
char *candidate_user(const struct candidate *candidate);
/* On all cards together; -1 if the driver does not say. */
int64_t candidate_gpu_bytes(const struct candidate *candidate, const struct cards *cards);

/* cards_read, with NVML's pids checked against /proc. */
int candidates_read_cards(struct cards *cards, struct error *err);
