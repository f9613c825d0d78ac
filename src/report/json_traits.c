#include "analyze/traits/traits.h"
#include "report/json_parts.h"
#include "store/summary/kernel_rows.h"

#include <math.h>

static json_t *mean_json(struct weighted value) {
    double mean = weighted_mean(value);
    return isnan(mean) ? json_null() : json_real(mean);
}

static json_t *occupancy_json(const struct occupancy_means *means) {
    return json_pack("{so so}", "theoretical_occupancy", mean_json(means->theoretical), "estimated_occupancy",
                     mean_json(means->estimated));
}

static json_t *share_json(int64_t part, int64_t whole) {
    return whole > 0 ? json_real((double)part / (double)whole) : json_null();
}

static void add_traits(json_t *json, const struct kernel_traits *traits) {
    struct kernel_nature nature = traits->nature;
    json_object_set_new(json, "family", json_string(labels_text(&kernel_family_labels, nature.family)));
    json_object_set_new(json, "tensor_cores",
                        nature.tensor_cores == TENSOR_UNKNOWN
                            ? json_null()
                            : json_boolean(nature.tensor_cores == TENSOR_YES));
    json_object_update_new(json, occupancy_json(&traits->occupancy));
    json_object_set_new(json, "occupancy_limiter", json_text_or_null(traits->limiter));
}

static json_t *totals_json(const struct family *family) {
    json_t *json = json_pack("{sI sI sI sI so}", "count", family->count, "total_ns", family->total_ns,
                             "tensor_core_ns", family->tensor_ns[TENSOR_YES], "tensor_core_unknown_ns",
                             family->tensor_ns[TENSOR_UNKNOWN], "tensor_core_share",
                             family->tensor_ns[TENSOR_UNKNOWN] == family->total_ns
                                 ? json_null()
                                 : share_json(family->tensor_ns[TENSOR_YES], family->total_ns));
    json_object_update_new(json, occupancy_json(&family->occupancy));
    return json;
}

static json_t *families_json(const struct trait_view *view) {
    json_t *families = json_array();
    for (const struct family *family = view->families; family < view->families + view->family_count;
         family++) {
        json_t *json = json_pack("{ss so}", "family", labels_text(&kernel_family_labels, family->family),
                                 "share", share_json(family->total_ns, view->all.total_ns));
        json_object_update_new(json, totals_json(family));
        json_array_append_new(families, json);
    }
    return families;
}

static json_t *durations_json(const struct row_list *rows) {
    json_t *buckets = json_array();
    const struct kernel_duration_row *all = rows->items;
    for (size_t i = 0; i < rows->count; i++)
        json_array_append_new(buckets,
                              json_pack("{sI so sI sI}", "from_ns", all[i].from_ns, "below_ns",
                                        i + 1 < rows->count ? json_integer(all[i + 1].from_ns) : json_null(),
                                        "count", all[i].count, "total_ns", all[i].total_ns));
    return buckets;
}

void add_family_keys(json_t *process, const struct analysis *analysis) {
    AUTO(trait_view_free) struct trait_view view;
    trait_view_build(&view, &analysis->kernels, &analysis->summary, analysis->process);
    const json_t *top = json_object_get(process, "top_kernels");
    for (size_t i = 0; i < json_array_size(top); i++)
        add_traits(json_array_get(top, i), &view.kernels[i]);
    json_object_update_new(process,
                           json_pack("{so so so}", "kernel_totals", totals_json(&view.all), "kernel_families",
                                     families_json(&view), "kernel_durations",
                                     durations_json(&analysis->summary.tables[TABLE_KERNEL_DURATIONS])));
}
