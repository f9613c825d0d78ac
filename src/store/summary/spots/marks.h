#pragma once

/* What the name of a kernel or copy says of its part in a model. */

#include "store/rows.h"

enum work_mark {
    MARK_PRODUCT,
    MARK_VECTOR, /* a product with one row, or a few */
    MARK_PLAIN,  /* a product that tensor cores could run, and do not */
    MARK_HALF,
    MARK_ATTENTION,
    MARK_FLOAT32_ATTENTION,
    MARK_CHOICE, /* as of the next token */
    MARK_KV_CACHE,
    MARK_RECURRENT,
    MARK_OPTIMIZER,
    MARK_LOOKUP, /* of embeddings */
    MARK_CONCATENATION,
    MARK_UPLOAD,
    MARK_DOWNLOAD,
    MARK_PAGEABLE,
    MARK_COUNT,
};

/* A bit for each. */
unsigned marks_of_work(const char *name, enum gpu_event_kind kind);

static inline bool has_mark(unsigned marks, enum work_mark mark) {
    return marks >> mark & 1;
}
