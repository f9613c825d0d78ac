#pragma once

/* Writes a profile in other tools' formats. */

#include "analyze/flame.h"

#include <stdio.h>

struct export_job {
    struct profile *profile;
    struct process_range range;
    const char *(*scratch)(struct error *err); /* gives a temporary folder; or NULL and the error */
    bool chooses_stacks;
    enum flame_kind stacks; /* if it chooses */
};

/* A failed write is the caller's to find, with ferror. */
int export_perfetto(const struct export_job *job, FILE *out, struct error *err);
int export_chrome(const struct export_job *job, FILE *out, struct error *err);
int export_pprof(const struct export_job *job, FILE *out, struct error *err);
int export_folded(const struct export_job *job, FILE *out, struct error *err);
int export_csv(const struct export_job *job, FILE *out, struct error *err);

/* The head of a loop over the indexes of the job's processes. */
#define EACH_PROCESS(process, job)                       \
    size_t process = (job)->range.first;                 \
    (process) < (job)->range.first + (job)->range.count; \
    (process)++

static inline const struct process_info *export_process(const struct export_job *job, size_t process) {
    return &profile_manifest(job->profile)->processes.items[process];
}
