#pragma once

#include "base/memory.h"
#include "proc/process.h"

struct mapping {
    uint64_t start, end, offset, inode;
    bool writable, executable;
    const char *path;      /* as the job's own root shows it, without " (deleted)"; "" if anonymous */
    const char *file_name; /* the last part of path */
};

/* A snapshot of /proc/PID/maps, in address order. */
struct maps {
    LIST(struct mapping) mappings;
    char *text;
};

int maps_read(const struct process *process, struct maps *maps, struct error *err);
/* Takes over `text`, which must come from malloc. Lines that are not mappings are skipped. */
void maps_parse(char *text, struct maps *maps);
void maps_free(struct maps *maps);

const struct mapping *maps_find_address(const struct maps *maps, uint64_t address);
/* The start of the first loaded program or library whose file name matches the shell pattern. */
const struct mapping *maps_find_file(const struct maps *maps, const char *pattern);
/* Whether a loaded program or library starts at this mapping; a file that was merely mapped does not. */
bool maps_is_image_start(const struct maps *maps, const struct mapping *mapping);
