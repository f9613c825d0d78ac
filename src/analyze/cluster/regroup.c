/* Ends count as close by how long the transfer takes, which two lanes that both wait for a third overrate.
 * Only a whole group tells it, by the lane that waits least. */

#include "analyze/cluster/fit.h"

#include "base/cleanup.h"

#include <sys/param.h>

static int64_t mean_duration_ns(const struct lane *lane) {
    __int128 total_ns = 0;
    for (size_t i = 0; i < lane->count; i++)
        total_ns += lane->arrivals[i].duration_ns;
    return (int64_t)(total_ns / MAX(lane->count, 1));
}

/* Returns whether any lane is too far from its group by that measure. */
static bool bound_transfers(struct matching *matching) {
    AUTO_FREE int64_t *least_ns = must_calloc(matching->cluster->groups.count, sizeof *least_ns);
    LIST_EACH (lane, &matching->lanes) {
        int64_t mean_ns = mean_duration_ns(lane);
        if (!least_ns[lane->group] || mean_ns < least_ns[lane->group])
            least_ns[lane->group] = mean_ns;
    }
    bool any_is_far = false;
    LIST_EACH (lane, &matching->lanes) {
        const struct group_key *key = lane_key(matching, lane);
        if (key_names_members(key) || key->on_host)
            continue;
        lane->max_transfer_ns = least_ns[lane->group];
        any_is_far |= lane->spread_ns > fit_close_ns(lane->max_transfer_ns, false);
    }
    return any_is_far;
}

void groups_settle(struct matching *matching) {
    struct cluster *cluster = matching->cluster;
    AUTO_FREE int64_t *stated_ends_ns = must_calloc(cluster->arrivals.count, sizeof *stated_ends_ns);
    for (size_t i = 0; i < cluster->arrivals.count; i++)
        stated_ends_ns[i] = cluster->arrivals.items[i].aligned_end_ns;
    groups_form(matching);
    if (!bound_transfers(matching))
        return;
    for (size_t i = 0; i < cluster->arrivals.count; i++)
        cluster->arrivals.items[i].aligned_end_ns = stated_ends_ns[i];
    LIST_EACH (lane, &matching->lanes)
        lane->slack_ns = lane->spread_ns = 0;
    cluster->groups.count = 0;
    groups_form(matching);
}
