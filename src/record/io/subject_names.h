#pragma once

/* The names of the files and peers that eBPF has described, by their ids. */

#include "observe/io/subjects.h"
#include "store/row_list.h"
#include "store/spool.h"

#define REPLACED_SUBJECTS 1024

struct subject_name {
    uint64_t id;
    uint32_t file, peer; /* names */
};

/* Zero is the empty table. */
struct subject_names {
    struct tally by_fd;
    /* A call may outlast its descriptor, so the latest that were replaced are kept. */
    struct subject_name replaced[REPLACED_SUBJECTS];
    size_t replaced_count;
};

struct subject_name subject_intern(struct spool_stream *stream, const struct subject *subject);
void subject_names_add(struct subject_names *names, struct spool_stream *stream,
                       const struct subject_record *record);
/* All zero for one that is not known. */
struct subject_name subject_names_find(const struct subject_names *names, int fd, uint64_t id);
