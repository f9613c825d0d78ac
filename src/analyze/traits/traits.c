#include "analyze/traits/traits.h"

#include "base/cleanup.h"
#include "store/summary/kernel_rows.h"

#include <math.h>
#include <sys/param.h>

double weighted_mean(struct weighted value) {
    return value.weight > 0 ? value.sum / value.weight : NAN;
}

static void add_value(struct weighted *mean, double value, double weight) {
    if (!isnan(value))
        *mean = (struct weighted){mean->sum + value * weight, mean->weight + weight};
}

static void add_mean(struct weighted *mean, struct weighted part) {
    add_value(mean, weighted_mean(part), part.weight);
}

static void add_shape(struct kernel_traits *traits, const struct kernel_shape_row *row,
                      const struct device_info *card) {
    struct occupancy occupancy;
    traits->shapes++;
    if (!occupancy_find(card, &row->shape, &occupancy))
        return;
    /* Old traces give short kernels no duration at all. */
    int64_t ns = MAX(row->total_ns, 1);
    add_value(&traits->occupancy.theoretical, occupancy.theoretical, (double)ns);
    add_value(&traits->occupancy.estimated, occupancy.estimated, (double)ns);
    if (ns > traits->limiter_ns) {
        traits->limiter_ns = ns;
        traits->limiter = limiter_name(occupancy.limiter);
    }
}

static void add_shapes(struct trait_view *view, const struct kernel_view *kernels,
                       const struct row_list *shapes, const struct process_info *process) {
    AUTO(tally_free) struct tally by_name = {0}, cards = {0};
    for (size_t i = 0; i < kernels->kernels.count; i++)
        *TALLY_ROW(&by_name, struct kernel_traits *, kernels->kernels.items[i].times->name) =
            &view->kernels[i];
    LIST_EACH (card, &process->devices)
        *TALLY_ROW(&cards, const struct device_info *, card->id) = card;
    for (EACH_ROW(const struct kernel_shape_row, row, shapes)) {
        struct kernel_traits *traits = *TALLY_ROW(&by_name, struct kernel_traits *, row->name);
        if (traits)
            add_shape(traits, row, *TALLY_ROW(&cards, const struct device_info *, row->device));
    }
}

static void add_kernel(struct family *family, const struct kernel *kernel,
                       const struct kernel_traits *traits) {
    family->top_kernel = family->top_kernel ? family->top_kernel : kernel->name;
    family->count += kernel->times->count;
    family->total_ns += kernel->times->total_ns;
    family->tensor_ns[traits->nature.tensor_cores] += kernel->times->total_ns;
    add_mean(&family->occupancy.theoretical, traits->occupancy.theoretical);
    add_mean(&family->occupancy.estimated, traits->occupancy.estimated);
}

static int compare_families(const void *left, const void *right) {
    const struct family *a = left, *b = right;
    int order = compare_numbers(b->total_ns, a->total_ns);
    return order ? order : compare_numbers(a->family, b->family);
}

void trait_view_build(struct trait_view *view, const struct kernel_view *kernels,
                      const struct summary *summary, const struct process_info *process) {
    *view = (struct trait_view){.kernels = must_calloc(kernels->kernels.count, sizeof *view->kernels)};
    add_shapes(view, kernels, &summary->tables[TABLE_KERNEL_SHAPES], process);
    for (size_t i = 0; i < kernels->kernels.count; i++) {
        const struct kernel *kernel = &kernels->kernels.items[i];
        struct kernel_traits *traits = &view->kernels[i];
        traits->nature = kernel_nature_of(kernel->name);
        add_kernel(&view->families[traits->nature.family], kernel, traits);
        add_kernel(&view->all, kernel, traits);
    }
    for (enum kernel_family family = 0; family < FAMILY_COUNT; family++) {
        view->families[family].family = family;
        if (view->families[family].top_kernel)
            view->families[view->family_count++] = view->families[family];
    }
    rows_sort(view->families, view->family_count, sizeof *view->families, compare_families);
}

void trait_view_free(struct trait_view *view) {
    free(view->kernels);
}
