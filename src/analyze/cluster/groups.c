/* A lane joins the group whose times it fits best, or begins a new one. So a file from another job, or a
 * second one of a rank, stays apart even where its group has the same name. */

#include "analyze/cluster/fit.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* Of the groups with a lane's key, those that were joined last are tried. */
#define MAX_GROUPS_TRIED 64
#define MAX_GROUPS_SEARCHED 16
#define MAX_CLOCK_LANES 8
#define DUPLICATE_DOUBT 3
/* How far the timestamps of two processes that share a clock may be apart. */
#define NAMED_LEEWAY_NS MILLISECOND_NS
#define INFERRED_LEEWAY_NS (100 * MICROSECOND_NS)

struct recent_groups {
    uint32_t indexes[MAX_GROUPS_TRIED], count;
};

struct former {
    struct matching *matching;
    struct reference *references; /* one for each group, with room for one for each lane */
    struct recent_groups *recent; /* one for each key */
    struct intern_table memberships, ranks;
    struct tally ranks_by_host; /* the first rank_totals of each */
    int64_t last_offset_ns;
};

/* What is known of a process's clock while its lanes are placed. */
struct clock {
    struct rank_totals *rank;
    bool shares_host, is_fitted;
    bool may_search;
};

struct placement {
    struct fit fit; /* without pairs if no group fits */
    uint32_t group;
    bool is_with_duplicate;
};

struct membership {
    int64_t group, rank;
};

static struct membership membership_of(const struct clock *clock, const struct lane *lane, uint32_t group) {
    int64_t rank = clock->rank->process->rank;
    return (struct membership){group, rank >= 0 ? rank : -1 - (int64_t)lane->process};
}

static void enter(struct former *former, const struct clock *clock, struct lane *lane, uint32_t group,
                  struct shift shift) {
    for (size_t i = 0; i < lane->count; i++)
        lane->arrivals[i].aligned_end_ns = shift_apply(shift, lane->arrivals[i].aligned_end_ns);
    lane->group = group;
    former->matching->cluster->groups.items[group].members++;
    struct membership membership = membership_of(clock, lane, group);
    intern_add(&former->memberships, &membership, sizeof membership, NULL);

    struct reference *reference = &former->references[group];
    if (!reference->lane || lane->count > reference->lane->count + reference->lane->count / 4) {
        free(reference->by_kind);
        *reference = reference_make(lane);
    }
    struct recent_groups *recent = &former->recent[lane->key - 1];
    uint32_t at = 0;
    while (at < recent->count && recent->indexes[at] != group)
        at++;
    recent->count += at == recent->count && at < MAX_GROUPS_TRIED;
    memmove(recent->indexes + 1, recent->indexes, MIN(at, MAX_GROUPS_TRIED - 1) * sizeof *recent->indexes);
    recent->indexes[0] = group;
}

static int64_t leeway_ns(const struct clock *clock, const struct group_key *key) {
    bool is_named = key_names_members(key);
    if (!clock->shares_host && (is_named || !clock->is_fitted))
        return ANY_LEEWAY;
    /* A thread may get the CPU back long after its collective is done. */
    if (key->on_host)
        return 100 * NAMED_LEEWAY_NS;
    return (is_named ? NAMED_LEEWAY_NS : INFERRED_LEEWAY_NS) + 4 * clock->rank->clock_uncertainty_ns;
}

static bool is_sure(const struct placement *placement) {
    const struct fit *fit = &placement->fit;
    return !placement->is_with_duplicate && fit->pairs >= MAX_SAMPLES / 4 && fit->spread_ns <= MIN_SLACK_NS &&
           fit_is_beyond_doubt(fit);
}

/* A copy of a rank's file fits as well as the first, and must not draw the later ranks away. */
static double doubt_of(const struct placement *placement) {
    return fit_doubt(&placement->fit) * (placement->is_with_duplicate ? DUPLICATE_DOUBT : 1);
}

static bool is_improvement(const struct placement *placement, const struct placement *best) {
    return !best->fit.pairs || doubt_of(placement) < doubt_of(best);
}

static struct placement find_group(const struct former *former, const struct clock *clock,
                                   const struct lane *lane) {
    const struct group_key *key = lane_key(former->matching, lane);
    const struct recent_groups *recent = &former->recent[lane->key - 1];
    struct fit_question question = {
        .lane = lane,
        .expected_ns = clock->rank->clock_offset_ns,
        .leeway_ns = leeway_ns(clock, key),
        .hint_ns = former->last_offset_ns,
        .on_host = key->on_host,
        .needs_close_ends = !key_names_members(key) && !key->on_host,
    };
    struct placement best = {0};
    for (uint32_t i = 0; i < recent->count && !is_sure(&best); i++) {
        uint32_t group = recent->indexes[i];
        struct membership membership = membership_of(clock, lane, group);
        question.reference = &former->references[group];
        question.may_search = question.leeway_ns == ANY_LEEWAY &&
                              (clock->may_search || key_names_members(key)) && i < MAX_GROUPS_SEARCHED;
        if (intern_find(&former->memberships, &membership, sizeof membership))
            continue;
        struct placement placement = {.group = group,
                                      .is_with_duplicate = question.reference->lane->is_duplicate};
        bool is_full = key->size && former->matching->cluster->groups.items[group].members == key->size;
        if (!is_full && fit_find(&question, &placement.fit) && is_improvement(&placement, &best))
            best = placement;
    }
    return best;
}

static struct placement find_best_lane(const struct former *former, const struct clock *clock,
                                       const struct lane *lanes, size_t count) {
    struct placement best = {0};
    for (size_t i = 0; i < MIN(count, MAX_CLOCK_LANES) && !is_sure(&best); i++) {
        struct placement placement = find_group(former, clock, &lanes[i]);
        if (placement.fit.pairs && is_improvement(&placement, &best))
            best = placement;
    }
    return best;
}

/* Containers on several hosts may have one name. Sequence numbers in a named group outweigh that. */
static struct placement doubt_host_name(const struct former *former, struct clock *clock,
                                        const struct lane *lanes, size_t count) {
    struct clock own = {.rank = clock->rank};
    for (size_t i = 0; i < MIN(count, MAX_CLOCK_LANES); i++) {
        if (!lanes[i].arrivals->has_sequence || !key_names_members(lane_key(former->matching, &lanes[i])))
            continue;
        struct placement placement = find_group(former, &own, &lanes[i]);
        if (placement.fit.pairs) {
            *clock = own;
            return placement;
        }
    }
    return (struct placement){0};
}

/* By the lane that fits best, since a lane of another group may fit some wrong offset loosely. */
static void fit_clock(struct former *former, struct clock *clock, const struct lane *lanes, size_t count) {
    struct placement best = find_best_lane(former, clock, lanes, count);
    if (!is_sure(&best) && !clock->shares_host) {
        clock->may_search = true;
        best = find_best_lane(former, clock, lanes, count);
        clock->may_search = false;
    }
    if (!best.fit.pairs && clock->shares_host)
        best = doubt_host_name(former, clock, lanes, count);
    if (!best.fit.pairs)
        return;
    const struct lane *other = former->references[best.group].lane;
    clock->is_fitted = true;
    clock->rank->clock_reference = former->matching->cluster->ranks.items[other->process].clock_reference;
    clock->rank->clock_offset_ns = former->last_offset_ns = clamp_time(best.fit.shift.offset_ns);
    clock->rank->clock_uncertainty_ns = clamp_time(best.fit.spread_ns);
}

static void join(struct former *former, const struct clock *clock, struct lane *lane) {
    struct placement placement = find_group(former, clock, lane);
    if (!placement.fit.pairs)
        return;
    lane->spread_ns = placement.fit.spread_ns;
    lane->slack_ns = MIN_SLACK_NS + 2 * MIN(placement.fit.spread_ns, placement.fit.transfer_ns);
    enter(former, clock, lane, placement.group, placement.fit.shift);
}

static void found(struct former *former, const struct clock *clock, struct lane *lane) {
    struct cluster *cluster = former->matching->cluster;
    const struct group_key *key = lane_key(former->matching, lane);
    *LIST_APPEND(&cluster->groups) = (struct group){
        .name = key->name ? intern_key(&cluster->texts, key->name) : NULL,
        .ranks = key->ranks ? intern_key(&cluster->texts, key->ranks) : NULL,
        .size = key->point_to_point ? 2 : key->size,
        .inferred = !key_names_members(key),
    };
    lane->slack_ns = MIN_SLACK_NS;
    enter(former, clock, lane, cluster->groups.count - 1,
          (struct shift){.offset_ns = clock->rank->clock_offset_ns});
}

static struct clock clock_of(struct former *former, struct rank_totals *rank) {
    const char *host = rank->process->host;
    if (!host || !*host || text_starts_with(host, "localhost"))
        return (struct clock){.rank = rank};
    const struct rank_totals **first = tally_row(&former->ranks_by_host, host, strlen(host), sizeof *first);
    if (!*first)
        *first = rank;
    rank->clock_reference = (*first)->clock_reference;
    rank->clock_offset_ns = (*first)->clock_offset_ns;
    rank->clock_uncertainty_ns = (*first)->clock_uncertainty_ns;
    return (struct clock){.rank = rank, .shares_host = *first != rank};
}

static void place_lanes(struct former *former, struct lane *lanes, size_t count) {
    struct clock clock = clock_of(former, &former->matching->cluster->ranks.items[lanes->process]);
    fit_clock(former, &clock, lanes, count);
    struct membership rank = membership_of(&clock, lanes, 0);
    bool is_first_of_rank;
    intern_add(&former->ranks, &rank, sizeof rank, &is_first_of_rank);
    for (size_t i = 0; i < count; i++) {
        lanes[i].is_duplicate = !is_first_of_rank;
        join(former, &clock, &lanes[i]);
    }
    /* Only now, so that they do not push out the groups that its other lanes should try. */
    for (size_t i = 0; i < count; i++)
        if (!lanes[i].slack_ns)
            found(former, &clock, &lanes[i]);
}

void groups_form(struct matching *matching) {
    struct former former = {.matching = matching,
                            .references = must_calloc(matching->lanes.count, sizeof *former.references),
                            .recent = must_calloc(matching->keys.keys.count, sizeof *former.recent)};
    LIST_EACH (rank, &matching->cluster->ranks)
        *rank = (struct rank_totals){.process = rank->process, .clock_reference = rank};
    struct lane *lanes = matching->lanes.items;
    for (size_t first = 0, end = 0; first < matching->lanes.count; first = end) {
        while (end < matching->lanes.count && lanes[end].process == lanes[first].process)
            end++;
        place_lanes(&former, lanes + first, end - first);
    }
    for (size_t group = 0; group < matching->cluster->groups.count; group++)
        free(former.references[group].by_kind);
    free(former.references);
    free(former.recent);
    intern_free(&former.memberships);
    intern_free(&former.ranks);
    tally_free(&former.ranks_by_host);
}
