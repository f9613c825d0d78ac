#pragma once

/* Where CUPTI may be, for a job that has not loaded it. The probe loads the first that opens, and `gputap
 * doctor` foretells that from outside. */

#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CUPTI_OLDEST_MAJOR 12
#define CUPTI_MISSING_FORMAT                                                                               \
    "no libcupti.so.%d was found in the job's file system; install CUPTI there (pip's nvidia-cuda-cupti, " \
    "or "                                                                                                  \
    "the CUDA toolkit's cuda-cupti package), or name it with --cupti PATH. The job need not restart"

/* From a path such as .../libcudart.so.12.8.90; 0 if it does not say. */
static inline int cupti_major_of_runtime(const char *runtime_path) {
    const char *suffix = strstr(basename(runtime_path), ".so.");
    return suffix ? (int)strtol(suffix + 4, NULL, 10) : 0;
}

/* Offers each candidate until `accept` takes one. A name without a folder is for the loader's own search.
 * A static runtime has no path and no known major; any CUPTI that the driver can run will do for it. */
static inline bool cupti_search(const char *runtime_path, int runtime_major, int driver_major,
                                bool (*accept)(const char *path, void *context), void *context) {
    static const char *const beside_runtime[] = {"", "../../cuda_cupti/lib/", "../extras/CUPTI/lib64/",
                                                 "../../../extras/CUPTI/lib64/"};
    static const char *const anywhere[] = {"", "/usr/local/cuda/lib64/",
                                           "/usr/local/cuda/extras/CUPTI/lib64/"};
    int folder_length = (int)(basename(runtime_path) - runtime_path);
    char path[PATH_MAX];
    for (int major = runtime_major ? runtime_major : driver_major;
         major >= CUPTI_OLDEST_MAJOR && major >= runtime_major; major--) {
        for (size_t i = 0; folder_length && i < sizeof beside_runtime / sizeof *beside_runtime; i++) {
            snprintf(path, sizeof path, "%.*s%slibcupti.so.%d", folder_length, runtime_path,
                     beside_runtime[i], major);
            if (accept(path, context))
                return true;
        }
        for (size_t i = 0; i < sizeof anywhere / sizeof *anywhere; i++) {
            snprintf(path, sizeof path, "%slibcupti.so.%d", anywhere[i], major);
            if (accept(path, context))
                return true;
        }
    }
    return false;
}
