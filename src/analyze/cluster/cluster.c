#include "analyze/cluster/cluster.h"

#include "analyze/cluster/matching.h"

#include <stdlib.h>
#include <sys/param.h>

const char *const unmatched_reason_names[UNMATCHED_REASONS] = {
    [UNMATCHED_ALONE] = "alone",           [UNMATCHED_DUPLICATE_RANK] = "duplicate_rank",
    [UNMATCHED_UNALIGNED] = "unaligned",   [UNMATCHED_OUTSIDE_WINDOW] = "outside_window",
    [UNMATCHED_NO_PARTNER] = "no_partner", [UNMATCHED_POINT_TO_POINT] = "point_to_point",
};

struct cluster *cluster_build(struct profile *profile, struct error *err) {
    struct cluster *cluster = must_calloc(1, sizeof *cluster);
    LIST_EACH (process, &profile_manifest(profile)->processes) {
        LIST_APPEND(&cluster->ranks)->process = process;
        cluster->world_size = MAX(cluster->world_size, process->world_size);
    }
    struct matching matching = {.cluster = cluster};
    int status = lanes_load(&matching, profile, err);
    if (status == 0 && cluster->arrivals.count) {
        groups_settle(&matching);
        match_arrivals(&matching);
        totals_add_up(cluster);
        stalls_add_up(cluster);
    }
    free(matching.lanes.items);
    intern_free(&matching.keys);
    if (status == 0)
        return cluster;
    cluster_free(cluster);
    return NULL;
}

void cluster_free(struct cluster *cluster) {
    if (!cluster)
        return;
    free(cluster->arrivals.items);
    free(cluster->groups.items);
    free(cluster->collectives.items);
    free(cluster->ranks.items);
    free(cluster->operations.items);
    intern_free(&cluster->texts);
    free(cluster);
}
