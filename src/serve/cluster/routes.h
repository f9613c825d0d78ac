#pragma once

#include "analyze/steps/steps.h"
#include "serve/route.h"

/* Each is NULL on failure. */
json_t *cluster_processes_json(struct request *request, struct error *err);
json_t *cluster_steps_json(struct request *request, struct error *err);
json_t *cluster_kernels_json(struct request *request, struct error *err);

struct zoom;
int activity_answer(struct request *request, struct zoom *zoom, struct error *err);

/* What the routes of steps share with these. */

/* Reads one table, so the steps lack their names and numbers. Both need freeing even if it fails. */
int nameless_steps_load(struct profile *profile, size_t process, struct summary *summary,
                        struct step_view *view, struct error *err);
/* The longest outlier, or else the longest that is not partial, of at least one. */
const struct step *slowest_step(const struct step *steps, size_t count);
json_t *step_figures_json(const struct request *request, size_t process, const struct step_view *view);
