/* Sums by rank and by operation, and the rank that holds the others up. */

#include "analyze/cluster/matching.h"

#include "base/cleanup.h"

#include <sys/param.h>

/* A straggler delays the others by this share of its recorded time. It also causes this many times its even
 * share of all waiting, within these bounds. */
#define NOTABLE_DELAY 0.02
#define EVEN_SHARES 3.0
#define MIN_BLAME 0.05
#define MAX_BLAME (2.0 / 3)

static int compare_ends(const void *left, const void *right) {
    const struct arrival *a = ((const struct collective *)left)->last;
    const struct arrival *b = ((const struct collective *)right)->last;
    return a->aligned_end_ns != b->aligned_end_ns ? compare_numbers(a->aligned_end_ns, b->aligned_end_ns)
                                                  : (a > b) - (a < b);
}

static void sort_collectives(struct cluster *cluster) {
    size_t count = cluster->collectives.count;
    rows_sort(cluster->collectives.items, count, sizeof(struct collective), compare_ends);
    AUTO_FREE uint32_t *new_indexes = must_calloc(count + 1, sizeof *new_indexes);
    for (size_t i = 0; i < count; i++)
        new_indexes[cluster->collectives.items[i].last->collective] = i;
    LIST_EACH (arrival, &cluster->arrivals)
        if (arrival->collective != NO_COLLECTIVE)
            arrival->collective = new_indexes[arrival->collective];
}

static void add_traffic(struct tally *operations, const struct traffic *traffic) {
    int64_t key[] = {traffic->operation, traffic->group_size, traffic->ranks_seen, traffic->bytes};
    struct traffic *sum = TALLY_ROW(operations, struct traffic, key);
    if (!sum->count) {
        *sum = *traffic;
        return;
    }
    sum->count++;
    add_capped(&sum->transfer_ns, traffic->transfer_ns);
    add_capped(&sum->wait_ns, traffic->wait_ns);
}

static void add_arrival(struct cluster *cluster, struct tally *operations, const struct arrival *arrival) {
    struct rank_totals *rank = &cluster->ranks.items[arrival->process];
    rank->count++;
    add_capped(&rank->total_ns, arrival->duration_ns);
    if (arrival->collective != NO_COLLECTIVE) {
        rank->matched++;
        add_capped(&rank->wait_ns,
                   arrival_wait_ns(arrival, &cluster->collectives.items[arrival->collective]));
        return;
    }
    cluster->unmatched[arrival->reason]++;
    uint32_t group_size = cluster->groups.items[arrival->group].size;
    add_traffic(operations, &(struct traffic){.operation = arrival->operation,
                                              .group_size = group_size,
                                              .ranks_seen = 1,
                                              .bytes = arrival_bytes(arrival, group_size),
                                              .count = 1,
                                              .transfer_ns = arrival->duration_ns});
}

static void add_collective(struct cluster *cluster, struct tally *operations,
                           const struct collective *collective) {
    const struct traffic *traffic = &collective->traffic;
    add_traffic(operations, traffic);
    add_capped(&cluster->transfer_ns, traffic->transfer_ns);
    add_capped(&cluster->wait_ns, traffic->wait_ns);
    struct rank_totals *last = &cluster->ranks.items[collective->last->process];
    last->last_count += traffic->wait_ns > 0;
    add_capped(&last->caused_wait_ns, traffic->wait_ns);
    add_capped(&last->delay_ns, traffic->wait_ns / (traffic->ranks_seen - 1));
}

static int compare_traffic(const void *left, const void *right) {
    const struct traffic *a = left, *b = right;
    double a_ns = traffic_rank_time_ns(a), b_ns = traffic_rank_time_ns(b);
    if (a_ns != b_ns)
        return a_ns < b_ns ? 1 : -1;
    return a->operation != b->operation ? compare_numbers(a->operation, b->operation)
                                        : compare_numbers(b->bytes, a->bytes);
}

static int compare_blame(const void *left, const void *right) {
    const struct rank_totals *a = *(const struct rank_totals *const *)left;
    const struct rank_totals *b = *(const struct rank_totals *const *)right;
    int order = compare_numbers(b->caused_wait_ns, a->caused_wait_ns);
    return order ? order : (a > b) - (a < b);
}

const struct rank_totals **cluster_ranks_by_blame(const struct cluster *cluster) {
    const struct rank_totals **ranks = must_calloc(cluster->active_ranks, sizeof *ranks);
    size_t count = 0;
    LIST_EACH (rank, &cluster->ranks)
        if (rank->count)
            ranks[count++] = rank;
    rows_sort(ranks, count, sizeof *ranks, compare_blame);
    return ranks;
}

static const struct rank_totals *find_straggler(const struct cluster *cluster) {
    if (!cluster->wait_ns)
        return NULL;
    AUTO_FREE const struct rank_totals **ranks = cluster_ranks_by_blame(cluster);
    const struct rank_totals *worst = ranks[0];
    double recorded_ns = (double)process_duration_ns(worst->process);
    double blame = MAX(MIN_BLAME, MIN(MAX_BLAME, EVEN_SHARES / (double)cluster->active_ranks));
    return (double)worst->delay_ns >= NOTABLE_DELAY * recorded_ns &&
                   (double)worst->caused_wait_ns >= blame * (double)cluster->wait_ns
               ? worst
               : NULL;
}

void totals_add_up(struct cluster *cluster) {
    sort_collectives(cluster);
    struct tally operations = {0};
    LIST_EACH (collective, &cluster->collectives)
        add_collective(cluster, &operations, collective);
    LIST_EACH (arrival, &cluster->arrivals)
        add_arrival(cluster, &operations, arrival);
    struct row_list rows = tally_take_rows(&operations);
    rows_sort(rows.items, rows.count, sizeof(struct traffic), compare_traffic);
    cluster->operations.items = rows.items;
    cluster->operations.count = rows.count;
    cluster->straggler = find_straggler(cluster);
}
