#include "serve/timeline/routes.h"

#include "serve/timeline/scene.h"

#include <sys/param.h>

static json_t *process_json(const struct request *request, size_t index) {
    const struct process_info *process = &profile_manifest(request->profile)->processes.items[index];
    const struct axis *axis = request->axis;
    const struct rank_totals *rank = &request->cluster->ranks.items[index];
    int64_t uncertainty_ns =
        rank->clock_offset_ns || rank->clock_uncertainty_ns ? rank->clock_uncertainty_ns : UNKNOWN_NUMBER;
    const char *aligned_by = !axis->is_shared                   ? "start"
                             : uncertainty_ns == UNKNOWN_NUMBER ? "clock"
                                                                : "collectives";
    const struct host_info *host = process_find_host(profile_manifest(request->profile), process);
    if (axis->is_shared && uncertainty_ns == UNKNOWN_NUMBER && host && host->clock_uncertainty_ns)
        uncertainty_ns = host->clock_uncertainty_ns;
    return json_pack("{sI so so so so sI sI so ss so}", "process", (json_int_t)index, "pid",
                     json_number_or_null(process->pid), "rank", json_number_or_null(process->rank), "host",
                     json_text_or_null(process->host), "command", json_text_or_null(process->command),
                     "start_ns", axis_place(axis, index, process->start_ns), "end_ns",
                     axis_place(axis, index, MAX(process->start_ns, process->end_ns)), "origin_ns",
                     json_sprintf("%jd", (intmax_t)-axis->shifts_ns[index]), "aligned_by", aligned_by,
                     "uncertainty_ns", json_number_or_null(uncertainty_ns));
}

static int answer_timeline(struct request *request, struct error *err) {
    json_t *processes = json_array();
    for (size_t i = 0; i < profile_manifest(request->profile)->processes.count; i++)
        json_array_append_new(processes, process_json(request, i));
    return reply_json(request,
                      json_pack("{sI si si si so}", "end_ns", request->axis->duration_ns, "tile_buckets",
                                TILE_BUCKETS, "max_level", MAX_TILE_LEVEL, "max_tracks", MAX_NAMED_TRACKS,
                                "processes", processes),
                      err);
}

static void free_state(void *state) {
    zoom_close(*(struct zoom **)state);
}

/* The slow ones may read many blocks, and must not hold up a pan. */
static const struct route routes[] = {
    {.path = "timeline", .answer = answer_timeline},
    {.path = "timeline/tracks", .answer = answer_tracks},
    {.path = "timeline/tile", .answer = answer_tile},
    {.path = "timeline/event", .answer = answer_event, .is_slow = true},
    {.path = "timeline/search", .answer = answer_search, .is_slow = true},
    {.path = "timeline/totals", .answer = answer_totals, .is_slow = true},
    {0},
};

const struct service timeline_service = {
    .routes = routes, .state_size = sizeof(struct zoom *), .free_state = free_state};
