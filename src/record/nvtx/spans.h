#pragma once

/* Stores NVTX's marks and ranges as spans, with their names and arguments. */

#include "record/probe_rows.h"
#include "store/row_list.h"

/* Zero it, then set `rows`. */
struct nvtx_spans {
    struct probe_rows *rows;
    struct tally category_names; /* a name in the session, by domain and number */
    struct tally args;           /* the id of arguments that were stored before */
    uint32_t site_names[NVTX_MAX_SITES];
};

void nvtx_spans_name_category(struct nvtx_spans *spans, const struct nvtx_record *record);
/* `first` is the mark, push or start. Times are the job's. */
void nvtx_spans_store(struct nvtx_spans *spans, const struct nvtx_record *first, int64_t end_ns,
                      bool is_finished);
void nvtx_spans_free(struct nvtx_spans *spans);
