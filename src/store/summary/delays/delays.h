#pragma once

/* Gives each instant in which a process waits for its own host one cause. With a GPU these are the instants
 * in which all its devices are idle because the next work is not launched yet. Without one, it is all the
 * time of the thread that runs the steps. The rows come as the sweep takes them. */

#include "store/summary/sweep.h"

struct delays;

/* The sweep must be open, and `python_summary` whole. */
struct delays *delays_start(struct sweep *sweep, const struct process_info *process,
                            const struct row_list *python_summary);
void delays_add_span(struct delays *delays, const struct span_row *span);
void delays_add_call(struct delays *delays, const struct api_call_row *call);
void delays_add_sample(struct delays *delays, const struct python_sample_row *sample);
void delays_add_work(struct delays *delays, const struct gpu_work *work, enum gpu_class class);
/* Frees `delays`. The rows are host_delay_row and host_episode_row. */
void delays_finish(struct delays *delays, struct row_list *delay_rows, struct row_list *episode_rows);
