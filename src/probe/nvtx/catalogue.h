#pragma once

/* The NVTX tables of the job's libraries. What was found is remembered from one capture to the next. */

#include "probe/nvtx/table.h"

struct catalogue_notes {
    bool is_complete;        /* every library that is loaded has been scanned */
    bool awaits_older;       /* a libnvToolsExt is still being loaded, or is of an unknown build */
    bool has_too_many;       /* tables past NVTX_MAX_TABLES are left out */
    bool has_python_package; /* NVIDIA's `nvtx` */
};

typedef void table_visitor(struct table *table, void *context);

/* Scans new libraries until the deadline. It costs next to nothing while none comes or goes. */
struct catalogue_notes catalogue_update(int64_t deadline_ns);
/* Visits the tables of the libraries that are still loaded, and keeps them loaded meanwhile. */
void catalogue_each_table(table_visitor *visit, void *context);
