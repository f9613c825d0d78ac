#pragma once

/* Sums the GPU work that could take less time. The rows come as the sweep takes them. */

#include "store/summary/sweep.h"

struct spots;

/* The sweep must be open. */
struct spots *spots_start(const struct sweep *sweep, const struct process_info *process);
void spots_add_span(struct spots *spots, const struct span_row *span);
void spots_add_call(struct spots *spots, const struct api_call_row *call);
void spots_add_work(struct spots *spots, const struct gpu_work *work, enum gpu_class class);
/* Frees `spots`. It needs the steps, but no longer the sweep, and fills in work_spots and spot_stacks. */
int spots_finish(struct spots *spots, struct profile *profile, size_t process,
                 struct row_list tables[TABLE_COUNT], struct error *err);
