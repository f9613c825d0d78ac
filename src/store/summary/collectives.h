#pragma once

/* Lists a process's collectives. Spans and work each come in order of their start, and a span comes before
 * the work that was launched within it. */

#include "store/names.h"
#include "store/summary/calls.h"

struct collectives;

struct collectives *collectives_start(const struct names *names);
/* A span whose `collective` is set. */
void collectives_add_span(struct collectives *collectives, const struct span_row *span);
/* A communication kernel. `launch` may be NULL. */
void collectives_add_work(struct collectives *collectives, const struct gpu_event_row *event,
                          const struct launch *launch, uint32_t stack_id);
/* Any other kernel, which may hide communication. */
void collectives_add_compute(struct collectives *collectives, const struct gpu_event_row *event);
/* Frees `collectives`, and appends collective_event_row. */
int collectives_finish(struct collectives *collectives, struct profile *profile, size_t process,
                       struct row_list *rows, struct error *err);
/* Whether a span of this name lasts as long as its collective. NCCL's end once the kernel is launched. */
bool collective_runs_on_host(const char *name);
