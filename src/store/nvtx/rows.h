#pragma once

#include <stdint.h>

/* The NVTX ranges or marks of one kind, domain and name. Only the longest and the most frequent are kept. */
struct nvtx_summary_row {
    int64_t count;
    int64_t unfinished; /* of `count`: still open when the capture ended, and timed up to then */
    int64_t total_ns, max_ns;
    uint32_t name, domain; /* names; the domain is 0 for the default one, and for one that is not known */
    uint32_t library;      /* a name: the caller, where the name or the domain is not known */
    uint32_t kind;         /* enum span_kind */
};

#define NVTX_SUMMARY_COLUMNS                                                                   \
    NAMED("name_id", name), NAMED("domain_id", domain), NAMED("library_id", library),          \
        LABELLED(kind, span_kind_labels), COLUMN(count), COLUMN(unfinished), COLUMN(total_ns), \
        COLUMN(max_ns)
