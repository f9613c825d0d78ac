#include "store/query/views.h"

#define RATE "flops * 1e9::DOUBLE / nullif(time_ns, 0)"
#define SIZE(column) "CASE WHEN e.batch > 0 THEN e." column " END AS " column ", "

const struct view flops_views[] = {
    /* clang-format off */
    {"flops_by_operator", "One operator with one set of sizes, with its FLOP/s. What is not known is NULL.",
     "SELECT e.process, n.text AS name, kind, data_type, timed_on, " SIZE("batch") SIZE("m") SIZE("n") SIZE("k")
     "CASE WHEN timed_on = 'gpu' THEN device END AS device, count, flops, "
     "nullif(time_ns, 0) AS time_ns, " RATE " AS flops_per_second, "
     RATE " / nullif(peak_flops_per_second, 0) AS peak_share"
     " FROM operator_flops e" NAME " WHERE is_counted <> 0"},
    {"flops_by_step", "One step that has counted operators. peak_share is NULL where the peak is not known.",
     "SELECT process, step_index AS index, flops, time_ns, " RATE " AS flops_per_second, "
     "nullif(peak_share, 0) AS peak_share FROM step_flops"},
    /* clang-format on */
    {0},
};
