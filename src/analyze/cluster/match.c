/* Within a group, arrivals of one kind that follow each other in the order of their ends, and that were all
 * there at once, are one collective. A missing arrival so costs only its own match. */

#include "analyze/cluster/matching.h"

#include "base/cleanup.h"

#include <sys/param.h>

struct entry {
    uint32_t group, kind;
    int64_t end_ns;
    struct arrival *arrival;
};

/* The time in which at least two of a group's lanes were recording. */
struct window {
    int64_t starts_ns[2], ends_ns[2]; /* the earliest two, and the latest two */
};

struct matcher {
    struct matching *matching;
    struct window *windows;  /* one for each group */
    uint32_t *key_processes; /* for each key, how many have it */
    size_t *lane_marks;      /* for each lane, the start of the run that it was last seen in, plus 1 */
    bool has_all_ranks;
};

static int compare_entries(const void *left, const void *right) {
    const struct entry *a = left, *b = right;
    if (a->group != b->group || a->kind != b->kind)
        return a->group != b->group ? compare_numbers(a->group, b->group) : compare_numbers(a->kind, b->kind);
    return a->end_ns != b->end_ns ? compare_numbers(a->end_ns, b->end_ns)
                                  : (a->arrival > b->arrival) - (a->arrival < b->arrival);
}

static int64_t aligned_start_ns(const struct arrival *arrival) {
    return arrival->aligned_end_ns - arrival->duration_ns;
}

static void survey_lanes(struct matcher *matcher) {
    const struct matching *matching = matcher->matching;
    for (size_t i = 0; i < matching->cluster->groups.count; i++)
        matcher->windows[i] = (struct window){{INT64_MAX, INT64_MAX}, {INT64_MIN, INT64_MIN}};
    AUTO_FREE uint32_t *last_process = must_calloc(matching->keys.keys.count, sizeof *last_process);
    LIST_EACH (lane, &matching->lanes) {
        struct window *window = &matcher->windows[lane->group];
        int64_t start_ns = aligned_start_ns(lane->arrivals);
        int64_t end_ns = lane->arrivals[lane->count - 1].aligned_end_ns;
        window->starts_ns[1] = MIN(window->starts_ns[1], MAX(window->starts_ns[0], start_ns));
        window->starts_ns[0] = MIN(window->starts_ns[0], start_ns);
        window->ends_ns[1] = MAX(window->ends_ns[1], MIN(window->ends_ns[0], end_ns));
        window->ends_ns[0] = MAX(window->ends_ns[0], end_ns);
        matcher->key_processes[lane->key - 1] += last_process[lane->key - 1] != lane->process + 1;
        last_process[lane->key - 1] = lane->process + 1;
    }
}

static enum unmatched_reason why_alone(const struct matcher *matcher, const struct arrival *arrival) {
    const struct lane *lane = &matcher->matching->lanes.items[arrival->lane];
    const struct window *window = &matcher->windows[lane->group];
    if (matcher->key_processes[lane->key - 1] == 1)
        return UNMATCHED_ALONE;
    bool is_only_member = matcher->matching->cluster->groups.items[lane->group].members == 1;
    if (is_only_member && lane->is_duplicate)
        return UNMATCHED_DUPLICATE_RANK;
    if (is_point_to_point(arrival->operation))
        return UNMATCHED_POINT_TO_POINT;
    if (is_only_member)
        return UNMATCHED_UNALIGNED;
    return arrival->aligned_end_ns <= window->starts_ns[1] || aligned_start_ns(arrival) >= window->ends_ns[1]
               ? UNMATCHED_OUTSIDE_WINDOW
               : UNMATCHED_NO_PARTNER;
}

static bool belongs(const struct matcher *matcher, const struct entry *first, const struct entry *entry) {
    if (entry->group != first->group || entry->kind != first->kind)
        return false;
    if (entry->arrival->has_sequence)
        return true;
    const struct lane *lanes = matcher->matching->lanes.items;
    int64_t slack_ns = MAX(lanes[first->arrival->lane].slack_ns, lanes[entry->arrival->lane].slack_ns);
    return ends_can_meet(entry->end_ns - first->end_ns, entry->arrival->duration_ns, slack_ns);
}

/* The count of the entries from `at` on that are one collective. */
static size_t measure_run(struct matcher *matcher, const struct entry *entries, size_t at, size_t total) {
    const struct entry *first = &entries[at];
    size_t end = at;
    for (; end < total && (end == at || belongs(matcher, first, &entries[end])); end++) {
        size_t *mark = &matcher->lane_marks[entries[end].arrival->lane];
        if (*mark != at + 1) {
            *mark = at + 1;
            continue;
        }
        /* A lane's next collective is here already: those that end nearer to that one are of it. */
        while (end - 1 > at && !first->arrival->has_sequence &&
               entries[end].end_ns - entries[end - 1].end_ns < entries[end - 1].end_ns - first->end_ns)
            end--;
        break;
    }
    return end - at;
}

/* Sends and receives that end together say who met only if they are one pair, or the whole group. */
static bool has_clear_members(const struct group *group, const struct entry *run, size_t count) {
    if (is_point_to_point(run->arrival->operation))
        return count == 2 && run[0].arrival->operation != run[1].arrival->operation;
    return run->arrival->operation != COLLECTIVE_SEND_RECV || count == 2 || count == group->members;
}

/* The last to come shows the shortest time, unless a rank gave its data and left before that. */
static const struct arrival *find_last(const struct entry *run, size_t count) {
    const struct arrival *shortest = run->arrival, *latest = run->arrival;
    for (size_t i = 1; i < count; i++) {
        const struct arrival *arrival = run[i].arrival;
        if (arrival->duration_ns < shortest->duration_ns ||
            (arrival->duration_ns == shortest->duration_ns && arrival->process < shortest->process))
            shortest = arrival;
        if (aligned_start_ns(arrival) > aligned_start_ns(latest))
            latest = arrival;
    }
    bool left_early = shortest->aligned_end_ns < aligned_start_ns(latest);
    return left_early && operation_traits(shortest->operation).one_way ? latest : shortest;
}

static void add_collective(struct matcher *matcher, const struct entry *run, size_t count) {
    struct cluster *cluster = matcher->matching->cluster;
    const struct group *group = &cluster->groups.items[run->group];
    const struct arrival *last = find_last(run, count);
    bool is_pair = is_point_to_point(last->operation), is_whole = is_pair || count == group->members;
    struct collective collective = {.group = group, .last = last};
    struct traffic *traffic = &collective.traffic;
    *traffic = (struct traffic){
        .operation = is_pair ? COLLECTIVE_SEND_RECV : last->operation,
        .group_size = !group->size && is_whole && matcher->has_all_ranks ? count : group->size,
        .ranks_seen = count,
        .count = 1,
        .transfer_ns = last->duration_ns,
    };
    for (size_t i = 0; i < count; i++) {
        struct arrival *arrival = run[i].arrival;
        arrival->collective = cluster->collectives.count;
        traffic->bytes = MAX(traffic->bytes, arrival_bytes(arrival, traffic->group_size));
        add_capped(&traffic->wait_ns, arrival_wait_ns(arrival, &collective));
        collective.max_wait_ns = MAX(collective.max_wait_ns, arrival_wait_ns(arrival, &collective));
    }
    cluster->partial += !is_whole;
    cluster->inferred += group->inferred;
    *LIST_APPEND(&cluster->collectives) = collective;
}

static bool has_all_ranks(const struct matching *matching) {
    AUTO(intern_free) struct intern_table ranks = {0};
    const struct cluster *cluster = matching->cluster;
    LIST_EACH (lane, &matching->lanes) {
        const struct process_info *process = cluster->ranks.items[lane->process].process;
        if (process->rank < 0 || process->rank >= cluster->world_size)
            return false;
        intern_add(&ranks, &process->rank, sizeof process->rank, NULL);
    }
    return (int64_t)ranks.keys.count == cluster->world_size && ranks.keys.count == cluster->active_ranks;
}

/* A span that was open as the profiler stopped has no size. It takes its neighbour's, if they met. */
static void borrow_sizes(const struct matcher *matcher, struct entry *entries, size_t total) {
    for (size_t i = 0; i < total; i++) {
        struct arrival *arrival = entries[i].arrival;
        if (arrival->kind != arrival->sizeless_kind)
            continue;
        int64_t nearest_ns = INT64_MAX;
        for (size_t at = i ? i - 1 : 1; at <= i + 1 && at < total; at += 2) {
            const struct entry *other = &entries[at];
            int64_t apart_ns = llabs(other->end_ns - entries[i].end_ns);
            if (other->arrival->kind != other->kind && other->arrival->lane != arrival->lane &&
                apart_ns < nearest_ns && belongs(matcher, &entries[MIN(at, i)], &entries[MAX(at, i)])) {
                nearest_ns = apart_ns;
                arrival->kind = other->arrival->kind;
            }
        }
    }
}

/* By group, kind and end. The caller frees. */
static struct entry *sort_arrivals(const struct matcher *matcher) {
    const struct matching *matching = matcher->matching;
    size_t total = matching->cluster->arrivals.count, sized = 0, lacking = 0;
    struct entry *entries = must_calloc(total, sizeof *entries);
    for (size_t i = 0; i < total; i++) {
        struct arrival *arrival = &matching->cluster->arrivals.items[i];
        arrival->group = matching->lanes.items[arrival->lane].group;
        entries[i] = (struct entry){arrival->group, arrival->sizeless_kind, arrival->aligned_end_ns, arrival};
        sized += arrival->kind != arrival->sizeless_kind;
        lacking += !arrival->in_bytes && operation_traits(arrival->operation).equal_sizes;
    }
    if (sized && lacking) {
        rows_sort(entries, total, sizeof *entries, compare_entries);
        borrow_sizes(matcher, entries, total);
    }
    for (size_t i = 0; i < total; i++)
        entries[i].kind = entries[i].arrival->kind;
    rows_sort(entries, total, sizeof *entries, compare_entries);
    return entries;
}

void match_arrivals(struct matching *matching) {
    struct cluster *cluster = matching->cluster;
    size_t total = cluster->arrivals.count;
    AUTO_FREE struct window *windows = must_calloc(cluster->groups.count, sizeof *windows);
    AUTO_FREE uint32_t *key_processes = must_calloc(matching->keys.keys.count, sizeof *key_processes);
    AUTO_FREE size_t *lane_marks = must_calloc(matching->lanes.count, sizeof *lane_marks);
    struct matcher matcher = {matching, windows, key_processes, lane_marks, has_all_ranks(matching)};
    survey_lanes(&matcher);
    AUTO_FREE struct entry *entries = sort_arrivals(&matcher);
    for (size_t at = 0, count; at < total; at += count) {
        const struct entry *run = &entries[at];
        count = measure_run(&matcher, entries, at, total);
        if (count == 1)
            run->arrival->reason = why_alone(&matcher, run->arrival);
        else if (has_clear_members(&cluster->groups.items[run->group], run, count))
            add_collective(&matcher, run, count);
        else
            for (size_t i = 0; i < count; i++)
                run[i].arrival->reason = UNMATCHED_POINT_TO_POINT;
    }
}
