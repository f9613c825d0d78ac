#include "report/flops/steps.h"
#include "report/flops/totals.h"

#include <math.h>
#include <sys/param.h>

#define MAX_OPERATORS 100

static bool is_known(double value) {
    return value > 0 && isfinite(value);
}

static json_t *real_or_null(double value) {
    return is_known(value) ? json_real(value) : json_null();
}

static json_t *operator_json(const struct analysis *analysis, const struct operator_flops_row *row) {
    const struct flops_key *key = &row->key;
    json_t *sizes = key->sizes.batch ? json_pack("{sI sI sI sI}", "batch", key->sizes.batch, "m",
                                                 key->sizes.m, "n", key->sizes.n, "k", key->sizes.k)
                                     : json_null();
    return json_pack("{ss ss ss so ss so sI sI so so so so}", "name", names_text(&analysis->names, key->name),
                     "kind", labels_text(&arithmetic_kind_labels, key->kind), "data_type",
                     labels_text(&number_type_labels, key->data_type), "sizes", sizes, "timed_on",
                     labels_text(&timed_on_labels, key->timed_on), "device",
                     key->timed_on == TIMED_ON_GPU ? json_integer(key->device) : json_null(), "count",
                     row->count, "flops", row->flops, "time_ns", json_nonzero_or_null(row->time_ns),
                     "flops_per_second", real_or_null(flops_rate(row->flops, row->time_ns)),
                     "peak_flops_per_second", real_or_null(row->peak_flops_per_second), "peak_share",
                     real_or_null(flops_peak_share(row)));
}

void add_flops_keys(json_t *process, const struct analysis *analysis) {
    AUTO(flops_totals_free) struct flops_totals totals = flops_totals_build(analysis);
    if (!totals.rows.count) {
        json_object_set_new(process, "arithmetic", json_null());
        return;
    }
    json_t *operators = json_array();
    for (size_t i = 0; i < MIN(totals.rows.count, MAX_OPERATORS); i++)
        json_array_append_new(operators, operator_json(analysis, &totals.rows.items[i]));
    json_object_set_new(process, "arithmetic",
                        json_pack("{sI sI sI ss so so so so}", "flops", totals.flops, "calls", totals.calls,
                                  "uncounted_calls", totals.uncounted_calls, "timed_on",
                                  labels_text(&timed_on_labels, totals.timed_on), "time_ns",
                                  json_nonzero_or_null(totals.time_ns), "flops_per_second",
                                  real_or_null(flops_rate(totals.timed_flops, totals.time_ns)), "peak_share",
                                  real_or_null(totals.peak_share), "operators", operators));
}

static int compare_steps(const void *left, const void *right) {
    return compare_numbers(((const struct step_flops_row *)left)->step_index,
                           ((const struct step_flops_row *)right)->step_index);
}

static void write_real(FILE *out, const char *key, double value) {
    if (is_known(value))
        fprintf(out, ",\"%s\":%.6g", key, value);
    else
        fprintf(out, ",\"%s\":null", key);
}

void write_step_flops(FILE *out, const struct analysis *analysis, size_t step_index) {
    const struct row_list *rows = &analysis->summary.tables[TABLE_STEP_FLOPS];
    struct step_flops_row key = {.step_index = (int64_t)step_index};
    const struct step_flops_row *row =
        rows->count ? bsearch(&key, rows->items, rows->count, sizeof key, compare_steps) : NULL;
    if (row)
        fprintf(out, ",\"flops\":%jd", row->flops);
    else
        fputs(",\"flops\":null", out);
    write_real(out, "flops_per_second", row ? flops_rate(row->flops, row->time_ns) : 0);
    write_real(out, "peak_share", row ? row->peak_share : 0);
}
