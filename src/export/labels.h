#pragma once

/* What viewers call things. Each text is valid UTF-8, and the caller frees it. */

#include "export/export.h"

/* "rank 3", or else "process 0", by its index. */
char *label_rank(const struct export_job *job, size_t process);
/* With its host and command. */
char *label_process(const struct export_job *job, size_t process);
char *label_device(const struct process_info *process, uint32_t device);
char *label_frame(const struct code_line *frame);

/* Viewers tell processes by pid, which those of different hosts and containers may share. Zero is empty. */
struct viewer_pids {
    struct intern_table taken;
    int32_t made_up;
};

/* The wanted pid, unless it is taken or is none. */
int32_t viewer_pid(struct viewer_pids *pids, int64_t wanted);
