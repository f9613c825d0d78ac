#include "report/json_parts.h"

#include <sys/param.h>

#define MAX_OPERATIONS 200
#define MAX_LONGEST_WAITS 50

static void set_number(json_t *object, const char *key, int64_t number, bool is_known) {
    json_object_set_new(object, key, json_number_if(is_known, number));
}

static json_t *traffic_json(const struct traffic *traffic) {
    double bandwidth = traffic_bus_bandwidth(traffic);
    bool matched = traffic->ranks_seen > 1;
    json_t *json =
        json_pack("{s:s}", "operation", labels_text(&collective_operation_labels, traffic->operation));
    set_number(json, "bytes", traffic->bytes, traffic->bytes);
    set_number(json, "group_size", traffic->group_size, traffic->group_size);
    set_number(json, "ranks_seen", traffic->ranks_seen, true);
    json_object_set_new(json, "complete", json_boolean(traffic_is_complete(traffic)));
    set_number(json, "transfer_ns", traffic->transfer_ns, true);
    set_number(json, "wait_ns", traffic->wait_ns, matched);
    bool has_bandwidth = bandwidth < (double)INT64_MAX; /* which NaN is not */
    set_number(json, "bus_bytes_per_second", has_bandwidth ? (int64_t)(bandwidth + 0.5) : 0, has_bandwidth);
    return json;
}

static json_t *operations_json(const struct cluster *cluster) {
    json_t *list = json_array();
    for (size_t i = 0; i < MIN(cluster->operations.count, MAX_OPERATIONS); i++) {
        json_t *json = traffic_json(&cluster->operations.items[i]);
        set_number(json, "count", cluster->operations.items[i].count, true);
        json_array_append_new(list, json);
    }
    return list;
}

static json_t *rank_json(const struct cluster *cluster, const struct rank_totals *rank) {
    json_t *json =
        json_pack("{s:I,s:o,s:o}", "process", (json_int_t)(rank - cluster->ranks.items), "rank",
                  json_number_or_null(rank->process->rank), "pid", json_number_or_null(rank->process->pid));
    set_number(json, "count", rank->count, true);
    set_number(json, "total_ns", rank->total_ns, true);
    set_number(json, "matched", rank->matched, true);
    set_number(json, "wait_ns", rank->wait_ns, rank->matched);
    set_number(json, "last_count", rank->last_count, rank->matched);
    set_number(json, "caused_wait_ns", rank->caused_wait_ns, rank->matched);
    set_number(json, "delay_ns", rank->delay_ns, rank->matched);
    set_number(json, "clock_reference", rank->clock_reference - cluster->ranks.items, rank->matched);
    set_number(json, "clock_offset_ns", rank->clock_offset_ns, rank->matched);
    set_number(json, "clock_uncertainty_ns", rank->clock_uncertainty_ns, rank->matched);
    return json;
}

static json_t *longest_waits_json(const struct cluster *cluster) {
    const struct collective *longest[MAX_LONGEST_WAITS + 1];
    size_t count = 0;
    LIST_EACH (collective, &cluster->collectives) {
        size_t at = count;
        for (; at > 0 && longest[at - 1]->traffic.wait_ns < collective->traffic.wait_ns; at--)
            longest[at] = longest[at - 1];
        longest[at] = collective;
        count = MIN(count + 1, MAX_LONGEST_WAITS);
    }
    json_t *list = json_array();
    for (size_t i = 0; i < count && longest[i]->traffic.wait_ns; i++) {
        const struct arrival *last = longest[i]->last;
        json_t *json = traffic_json(&longest[i]->traffic);
        set_number(json, "id", longest[i] - cluster->collectives.items, true);
        json_object_set_new(json, "group_name", json_text_or_null(longest[i]->group->name));
        set_number(json, "max_wait_ns", longest[i]->max_wait_ns, true);
        set_number(json, "last_process", last->process, true);
        json_object_set_new(json, "last_rank",
                            json_number_or_null(cluster->ranks.items[last->process].process->rank));
        set_number(json, "last_start_ns", last->start_ns, true);
        json_array_append_new(list, json);
    }
    return list;
}

json_t *collectives_json(const struct cluster *cluster) {
    if (!cluster->arrivals.count)
        return json_null();
    json_t *json = json_object(), *unmatched = json_object(), *ranks = json_array();
    for (size_t reason = 0; reason < UNMATCHED_REASONS; reason++)
        set_number(unmatched, unmatched_reason_names[reason], cluster->unmatched[reason], true);
    LIST_EACH (rank, &cluster->ranks)
        if (rank->count)
            json_array_append_new(ranks, rank_json(cluster, rank));
    set_number(json, "world_size", cluster->world_size, cluster->world_size > 0);
    set_number(json, "matched", (int64_t)cluster->collectives.count, true);
    set_number(json, "partial", cluster->partial, true);
    set_number(json, "in_inferred_groups", cluster->inferred, true);
    json_object_set_new(json, "unmatched", unmatched);
    set_number(json, "transfer_ns", cluster->transfer_ns, cluster->collectives.count);
    set_number(json, "wait_ns", cluster->wait_ns, cluster->collectives.count);
    json_object_set_new(json, "straggler",
                        cluster->straggler ? rank_json(cluster, cluster->straggler) : json_null());
    json_object_set_new(json, "operations", operations_json(cluster));
    json_object_set_new(json, "ranks", ranks);
    json_object_set_new(json, "longest_waits", longest_waits_json(cluster));
    return json;
}
