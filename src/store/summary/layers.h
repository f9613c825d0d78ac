#pragma once

/* The summaries of sources that need no sweep. Each fills its own of `tables`, from its own rows. */

#include "store/names.h"
#include "store/row_list.h"

typedef int summariser(struct profile *profile, size_t process, const struct names *names,
                       struct row_list tables[TABLE_COUNT], struct error *err);

summariser cpu_summarise, io_summarise, counters_summarise, nvtx_summarise, gc_summarise;
/* It needs the steps. */
summariser memory_summarise;
