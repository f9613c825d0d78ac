#pragma once

/* The processes on this node that are worth profiling: those that run Python or have a GPU driver loaded. */

#include "attach/container.h"
#include "attach/survey.h"
#include "observe/cards.h"

struct candidate {
    pid_t pid;
    uid_t uid;
    int64_t rank; /* or -1 */
    char *command;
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
void candidates_free(struct candidates *candidates);

/* cards_read, with NVML's pids checked against /proc. */
int candidates_read_cards(struct cards *cards, struct error *err);
