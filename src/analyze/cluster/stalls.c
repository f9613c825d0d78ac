/* Splits each rank's exposed communication into waiting for later ranks, and the moving of data. */

#include "analyze/cluster/matching.h"

#include "base/cleanup.h"

#include <sys/param.h>

struct row_list cluster_arrivals_of(const struct cluster *cluster, size_t process) {
    size_t first = 0;
    for (size_t high = cluster->arrivals.count; first < high;) {
        size_t middle = (first + high) / 2;
        if (cluster->arrivals.items[middle].process < process)
            first = middle + 1;
        else
            high = middle;
    }
    size_t count = (size_t)cluster->ranks.items[process].count;
    return (struct row_list){count ? cluster->arrivals.items + first : NULL, count, 0};
}

/* A rank that starts its profiler late is not a slow rank, so only the lateness that it recorded counts. */
static int64_t recorded_before_ns(const struct cluster *cluster, const struct arrival *last) {
    const struct process_info *process = cluster->ranks.items[last->process].process;
    const struct source_info *source = process_find_source(process, last->on_host ? "torch" : "kernels");
    return MAX(0,
               clamp_time((__int128)last->start_ns - MAX(process->start_ns, source ? source->start_ns : 0)));
}

void stalls_add_up(struct cluster *cluster) {
    AUTO_FREE int64_t *first_ends_ns = must_calloc(cluster->collectives.count + 1, sizeof *first_ends_ns);
    LIST_EACH (collective, &cluster->collectives) {
        collective->exposed_ns = collective->last->exposed_ns;
        first_ends_ns[collective->last->collective] = collective->last->aligned_end_ns;
    }
    LIST_EACH (arrival, &cluster->arrivals) {
        add_capped(&cluster->ranks.items[arrival->process].exposed_ns, arrival->exposed_ns);
        if (arrival->collective == NO_COLLECTIVE)
            continue;
        struct collective *collective = &cluster->collectives.items[arrival->collective];
        collective->exposed_ns = MIN(collective->exposed_ns, arrival->exposed_ns);
        first_ends_ns[arrival->collective] = MIN(first_ends_ns[arrival->collective], arrival->aligned_end_ns);
    }
    LIST_EACH (arrival, &cluster->arrivals) {
        if (arrival->collective == NO_COLLECTIVE)
            continue;
        const struct collective *collective = &cluster->collectives.items[arrival->collective];
        int64_t beyond_ns = arrival->exposed_ns - collective->exposed_ns;
        /* Once a rank has left, all have come: what another takes after that is its data's way to it. */
        if (!operation_traits(arrival->operation).one_way)
            beyond_ns = MAX(0, beyond_ns - (arrival->aligned_end_ns - first_ends_ns[arrival->collective]));
        arrival->stalled_ns = MIN(beyond_ns, recorded_before_ns(cluster, collective->last));
        struct rank_totals *rank = &cluster->ranks.items[arrival->process];
        add_capped(&rank->stalled_ns, arrival->stalled_ns);
        add_capped(&rank->moving_ns, arrival->exposed_ns - beyond_ns);
    }
}
