/* The table `kernel_stats`. */

#include "analyze/tables.h"
#include "analyze/traits/traits.h"
#include "base/cleanup.h"
#include "store/columns.h"

struct kernel_stats_row {
    uint32_t process;
    const char *name, *class, *family, *tensor_cores, *occupancy_limiter;
    struct kernel_summary_row times;
    double share, theoretical_occupancy, estimated_occupancy;
    int64_t shapes, grid[3], block[3], registers, shared_bytes;
};

/* clang-format off */
#define ROW struct kernel_stats_row
static const struct column kernel_stats[] = {
    COLUMN(process), COLUMN(name), COLUMN(class), COLUMN(family), COLUMN(tensor_cores),
    NAMED("count", times.count), NAMED("graph_count", times.graph_count), NAMED("total_ns", times.total_ns),
    COLUMN(share), NAMED("min_ns", times.min_ns), NAMED("median_ns", times.median_ns),
    NAMED("p99_ns", times.p99_ns), NAMED("max_ns", times.max_ns), COLUMN(shapes),
    NAMED("grid_x", grid[0]), NAMED("grid_y", grid[1]), NAMED("grid_z", grid[2]),
    NAMED("block_x", block[0]), NAMED("block_y", block[1]), NAMED("block_z", block[2]),
    COLUMN(registers), COLUMN(shared_bytes),
    COLUMN(theoretical_occupancy), COLUMN(estimated_occupancy), COLUMN(occupancy_limiter),
};
#undef ROW
/* clang-format on */

static struct kernel_stats_row make_row(const struct kernel *kernel, const struct kernel_traits *traits,
                                        int64_t kernel_ns) {
    static const char *const uses[TENSOR_USE_COUNT] = {[TENSOR_NO] = "no", [TENSOR_YES] = "yes"};
    const struct launch_shape *shape = &kernel->times->shape;
    struct kernel_stats_row row = {
        .name = kernel->name,
        .class = labels_text(&gpu_class_labels, kernel->times->class),
        .family = labels_text(&kernel_family_labels, traits->nature.family),
        .tensor_cores = uses[traits->nature.tensor_cores],
        .times = *kernel->times,
        .share = kernel_ns > 0 ? (double)kernel->times->total_ns / (double)kernel_ns : 0,
        .shapes = traits->shapes ? traits->shapes : NULL_NUMBER,
        .registers = shape->registers ? shape->registers : NULL_NUMBER,
        .shared_bytes = shape->block[0] || shape->shared_bytes ? shape->shared_bytes : NULL_NUMBER,
        .theoretical_occupancy = weighted_mean(traits->occupancy.theoretical),
        .estimated_occupancy = weighted_mean(traits->occupancy.estimated),
        .occupancy_limiter = traits->limiter,
    };
    for (size_t i = 0; i < 3; i++) {
        row.grid[i] = shape->grid[0] ? shape->grid[i] : NULL_NUMBER;
        row.block[i] = shape->block[0] ? shape->block[i] : NULL_NUMBER;
    }
    return row;
}

static int add_process(struct profile *profile, uint32_t process, const struct row_output *output,
                       struct error *err) {
    AUTO(names_free) struct names names = {0};
    AUTO(summary_free) struct summary summary = {0};
    struct row_list *tables = summary.tables;
    if (names_load(profile, process, &names, err) < 0 ||
        summary_load_table(profile, process, TABLE_KERNEL_SUMMARY, &tables[TABLE_KERNEL_SUMMARY], err) < 0 ||
        summary_load_table(profile, process, TABLE_KERNEL_SHAPES, &tables[TABLE_KERNEL_SHAPES], err) < 0)
        return -1;
    struct kernel_view view = {0};
    kernel_view_build(&view, &summary, &names);
    AUTO(trait_view_free) struct trait_view traits;
    trait_view_build(&traits, &view, &summary, &profile_manifest(profile)->processes.items[process]);
    for (size_t i = 0; i < view.kernels.count; i++) {
        struct kernel_stats_row row = make_row(&view.kernels.items[i], &traits.kernels[i], view.kernel_ns);
        row.process = process;
        output->add(output->context, &row);
    }
    free(view.kernels.items);
    free(view.transfers.items);
    return 0;
}

static int compute_kernel_stats(struct profile *profile, const struct row_output *output, struct error *err) {
    for (uint32_t process = 0; process < profile_manifest(profile)->processes.count; process++)
        if (add_process(profile, process, output, err) < 0)
            return -1;
    return 0;
}

static const struct computed_table kernel_table = {TABLE(kernel_stats, kernel_stats_row),
                                                   compute_kernel_stats};

const struct computed_table *const kernel_tables[] = {&kernel_table, NULL};
