#pragma once

/* An ELF program or library as the job has it in memory. The file on disk is never consulted: it may
 * have been deleted or replaced since. All that is read is the job's to forge, so each walk is bounded. */

#include "proc/maps.h"

#include <elf.h>

#define IMAGE_MAX_SEGMENTS 32

struct image {
    const struct process *process;
    uint64_t start, end; /* of its loaded segments */
    uint64_t bias;       /* what the loader added to the file's addresses */
    Elf64_Phdr segments[IMAGE_MAX_SEGMENTS];
    int segment_count;
    uint64_t symbols, strings, versions, gnu_hash, sysv_hash; /* 0 where absent, as in a static program */
};

/* `start` is where the ELF header is mapped. False if no x86-64 image starts there. */
bool image_open(const struct process *process, uint64_t start, struct image *image);
/* By a shell pattern for its file name. */
bool image_open_file(const struct process *process, const struct maps *maps, const char *pattern,
                     struct image *image);
/* The process's main program. */
bool image_open_program(const struct process *process, const struct maps *maps, struct image *image);

/* The address of an exported symbol that this image defines, in its default version, or 0. */
uint64_t image_find_symbol(const struct image *image, const char *name);

static inline bool image_contains(const struct image *image, uint64_t address) {
    return image->start <= address && address < image->end;
}
