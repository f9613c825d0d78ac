/* Collectives: what they moved, and who waited for whom. */

#include "base/cleanup.h"
#include "base/clock.h"
#include "report/text_report.h"
#include "report/text_table.h"
#include "report/wording.h"

#include <ctype.h>
#include <math.h>
#include <sys/param.h>

#define MAX_OPERATIONS 10
#define MAX_RANKS 8
#define SHARE_UNITS 1000000000
#define NOTABLE_OFFSET_NS (50 * MICROSECOND_NS)

static const char *const unmatched_texts[UNMATCHED_REASONS] = {
    [UNMATCHED_ALONE] = "no other rank of the group is in the profile",
    [UNMATCHED_DUPLICATE_RANK] = "another process has the same rank",
    [UNMATCHED_UNALIGNED] = "the times fit no other rank's; it may be another group, job or stretch of time",
    [UNMATCHED_OUTSIDE_WINDOW] = "it ran before or after what the other ranks recorded",
    [UNMATCHED_NO_PARTNER] = "no other rank recorded one like it at that time",
    [UNMATCHED_POINT_TO_POINT] = "a send or receive whose peer cannot be told",
};

static bool lacks_ranks(const struct cluster *cluster) {
    return cluster->world_size > (int64_t)cluster->active_ranks;
}

static bool misses_ranks(const struct cluster *cluster, const struct traffic *traffic) {
    return traffic->group_size ? !traffic_is_complete(traffic)
                               : lacks_ranks(cluster) || traffic->ranks_seen == 1;
}

void tell_collectives(const struct page *page, const struct overview *overview) {
    const struct cluster *cluster = overview->cluster;
    const struct rank_totals *rank = cluster->straggler;
    if (!rank)
        return;
    AUTO_FREE char *name = describe_process(rank->process);
    AUTO_FREE char *among = lacks_ranks(cluster)
                                ? must_format("Of the %zu ranks here, ", cluster->active_ranks)
                                : must_strdup("");
    if (!*among)
        *name = (char)toupper((unsigned char)*name);
    /* Collectives that run side by side can add up to more than all the time. */
    int64_t recorded_ns = process_duration_ns(rank->process);
    bool has_share = recorded_ns && rank->delay_ns <= recorded_ns;
    AUTO_FREE char *share =
        has_share ? must_format(", %s of the recorded time", units_percent(rank->delay_ns, recorded_ns).text)
                  : must_strdup("");
    page_paragraph(
        page, 0, PAGE_STRONG,
        "%s%s is the last to arrive at %s of its %s matched %s, which keeps its peers waiting for %s%s.",
        among, name, units_count(rank->last_count).text, units_count(rank->matched).text,
        plural(rank->matched, "collective", "collectives"), units_duration(rank->delay_ns).text, share);
}

/* In powers of ten, as nccl-tests and the makers of links give it. */
static struct units_text describe_bandwidth(const struct traffic *traffic) {
    static const char *const units[] = {"B/s", "kB/s", "MB/s", "GB/s", "TB/s"};
    struct units_text result = {""};
    double rate = traffic_bus_bandwidth(traffic);
    size_t unit = 0;
    for (; rate >= 999.5 && unit + 1 < COUNT_OF(units); unit++)
        rate /= 1000;
    if (!isnan(rate))
        snprintf(result.text, sizeof result.text, "%s%.3g %s", traffic_is_complete(traffic) ? "" : "≥ ", rate,
                 units[unit]);
    return result;
}

static struct units_text describe_ranks(const struct cluster *cluster, const struct traffic *traffic) {
    struct units_text result;
    if (traffic->group_size && !traffic_is_complete(traffic))
        snprintf(result.text, sizeof result.text, "%u/%u", traffic->ranks_seen, traffic->group_size);
    else
        snprintf(result.text, sizeof result.text, "%u%s", traffic->ranks_seen,
                 misses_ranks(cluster, traffic) ? "/?" : "");
    return result;
}

static void print_operations(const struct page *page, const struct cluster *cluster) {
    bool any_matched = cluster->collectives.count;
    const char *time_title = any_matched ? "transfer" : "mean time";
    const struct text_column columns[] = {
        {"operation", CELL_WORD}, {"size", CELL_NUMBER},   {"ranks", CELL_NUMBER},
        {"count", CELL_NUMBER},   {"share", CELL_NUMBER},  {time_title, CELL_NUMBER},
        {"waiting", CELL_NUMBER}, {"bus bw", CELL_NUMBER},
    };
    double all_ns = 0;
    LIST_EACH (traffic, &cluster->operations)
        all_ns += traffic_rank_time_ns(traffic);
    struct text_table table = TEXT_TABLE(columns);
    for (size_t i = 0; i < MIN(cluster->operations.count, MAX_OPERATIONS); i++) {
        const struct traffic *traffic = &cluster->operations.items[i];
        bool matched = traffic->ranks_seen > 1;
        int64_t share = (int64_t)(traffic_rank_time_ns(traffic) / MAX(all_ns, 1) * SHARE_UNITS);
        AUTO_FREE char *transfer =
            must_format("%s%s", any_matched && misses_ranks(cluster, traffic) ? "≤ " : "",
                        units_duration(traffic->transfer_ns / traffic->count).text);
        struct units_text waiting =
            matched ? units_duration(traffic->wait_ns / traffic->count / traffic->ranks_seen)
                    : (struct units_text){"?"};
        TABLE_ADD_ROW(&table, labels_text(&collective_operation_labels, traffic->operation),
                      unless_zero(traffic->bytes, units_bytes).text, describe_ranks(cluster, traffic).text,
                      units_count(traffic->count).text, units_percent(share, SHARE_UNITS).text, transfer,
                      any_matched ? waiting.text : NULL, describe_bandwidth(traffic).text);
    }
    text_table_print(&table, page);
    if (cluster->operations.count > MAX_OPERATIONS)
        page_paragraph(page, PAGE_INDENT, PAGE_FAINT, "And %s more that took less time.",
                       units_count((int64_t)cluster->operations.count - MAX_OPERATIONS).text);
}

static void print_doubts(const struct page *page, const struct cluster *cluster) {
    if (!cluster->collectives.count)
        page_paragraph(page, PAGE_INDENT, PAGE_PLAIN,
                       "Waiting cannot be told from transfer without other ranks of the same run, so these "
                       "times include it.");
    else if (lacks_ranks(cluster))
        page_paragraph(page, PAGE_INDENT, PAGE_PLAIN,
                       "Only %zu of %s ranks are here, so transfer may include waiting for the others.",
                       cluster->active_ranks, units_count(cluster->world_size).text);
    if (cluster->partial)
        page_paragraph(page, PAGE_INDENT, PAGE_PLAIN,
                       "%s matched %s a rank of the group, which may have come later still.",
                       units_count(cluster->partial).text, plural(cluster->partial, "lacks", "lack"));
    for (size_t reason = 0; reason < UNMATCHED_REASONS; reason++)
        if (cluster->unmatched[reason] && cluster->active_ranks > 1)
            page_paragraph(page, PAGE_INDENT, PAGE_PLAIN, "%s unmatched: %s.",
                           units_count(cluster->unmatched[reason]).text, unmatched_texts[reason]);
    if (cluster->inferred)
        page_paragraph(
            page, PAGE_INDENT, PAGE_FAINT,
            "No process group is recorded for %s; ranks whose collectives end together count as one.",
            cluster->inferred == (int64_t)cluster->collectives.count ? "these" : "some");
}

static bool has_notable_offset(const struct rank_totals *rank) {
    return rank->matched && llabs(rank->clock_offset_ns) > MAX(NOTABLE_OFFSET_NS, rank->clock_uncertainty_ns);
}

static void print_clocks(const struct page *page, const struct cluster *cluster) {
    const struct rank_totals *furthest = NULL;
    int64_t count = 0;
    LIST_EACH (rank, &cluster->ranks)
        if (has_notable_offset(rank) &&
            (!count++ || llabs(rank->clock_offset_ns) > llabs(furthest->clock_offset_ns)))
            furthest = rank;
    if (!furthest)
        return;
    AUTO_FREE char *name = describe_process(furthest->process);
    AUTO_FREE char *reference = describe_process(furthest->clock_reference->process);
    AUTO_FREE char *others =
        count > 1 ? must_format(", the most of %s that are off", units_count(count).text) : must_strdup("");
    page_paragraph(page, PAGE_INDENT, PAGE_FAINT,
                   "By the ends of collectives, the clock of %s is %s ± %s %s that of %s%s.", name,
                   units_duration(llabs(furthest->clock_offset_ns)).text,
                   units_duration(furthest->clock_uncertainty_ns).text,
                   furthest->clock_offset_ns < 0 ? "ahead of" : "behind", reference, others);
}

static void print_ranks(const struct page *page, const struct overview *overview) {
    static const struct text_column columns[] = {
        {"rank", CELL_NUMBER},      {"pid", CELL_NUMBER},          {"matched", CELL_NUMBER},
        {"came last", CELL_NUMBER}, {"peers waited", CELL_NUMBER}, {"of all waiting", CELL_NUMBER},
        {"it waited", CELL_NUMBER},
    };
    const struct cluster *cluster = overview->cluster;
    AUTO_FREE const struct rank_totals **ranks = cluster_ranks_by_blame(cluster);
    AUTO_FREE char *remark = cluster->active_ranks > MAX_RANKS
                                 ? must_format("the %d of %s that caused most waiting", MAX_RANKS,
                                               units_count((int64_t)cluster->active_ranks).text)
                                 : NULL;
    page_heading(page, "Who arrives last", remark);
    struct text_table table = TEXT_TABLE(columns);
    for (size_t i = 0; i < cluster->active_ranks; i++) {
        const struct rank_totals *rank = ranks[i];
        bool is_chosen =
            overview->processes.count == 1 && overview->processes.items->process == rank->process;
        if ((i < MAX_RANKS || is_chosen) && rank->matched)
            TABLE_ADD_ROW(&table, describe_id(rank->process->rank).text, describe_id(rank->process->pid).text,
                          units_count(rank->matched).text, units_count(rank->last_count).text,
                          unless_zero(rank->delay_ns, units_duration).text,
                          rank->caused_wait_ns ? units_percent(rank->caused_wait_ns, cluster->wait_ns).text
                                               : NULL,
                          units_duration(rank->wait_ns).text);
    }
    text_table_print(&table, page);
    print_clocks(page, cluster);
}

void print_collectives(const struct page *page, const struct overview *overview) {
    const struct cluster *cluster = overview->cluster;
    if (!cluster->arrivals.count)
        return;
    AUTO_FREE char *remark = cluster->collectives.count
                                 ? must_format("%s matched; times are means for one collective on one rank",
                                               units_count((int64_t)cluster->collectives.count).text)
                                 : NULL;
    page_heading(page, "Collectives", remark);
    print_operations(page, cluster);
    print_doubts(page, cluster);
    if (cluster->collectives.count)
        print_ranks(page, overview);
}
