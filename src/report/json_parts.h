#pragma once

/* The parts of the JSON report that have files of their own. */

#include "analyze/analysis.h"
#include "analyze/cluster/cluster.h"
#include "store/json.h"

/* json_report.c */
json_t *gpu_time_json(const struct gpu_time *time);

/* json_origins.c */
json_t *code_json(const struct code_line *code);
json_t *activity_json(const struct activity *activity);
json_t *kernel_origins_json(const struct analysis *analysis, const struct kernel *kernel);
json_t *traced_python_json(const struct analysis *analysis);
void add_origin_keys(json_t *process, const struct analysis *analysis);

/* json_steps.c: writes `steps` and `inferred_steps` behind a process's other keys. */
void write_step_keys(FILE *out, const struct analysis *analysis);

/* json_traits.c: adds to a process, and to each of the `top_kernels` that it has. */
void add_family_keys(json_t *process, const struct analysis *analysis);

/* json_cluster.c: the report's `collectives`. */
json_t *collectives_json(const struct cluster *cluster);
