/* Compute, communication and memory each have a lane: the union of the work of that class which has started,
 * cut into pieces by step. Where two events of a class overlap, the time is the earlier one's. */

#include "store/summary/steps/timeline.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum { LANE_COMPUTE, LANE_COMM, LANE_MEMORY, LANE_COUNT };

struct piece {
    int64_t end_ns;
    uint32_t step;
};

/* The pieces from `first` on follow one another without a gap, from the device's `now_ns`. */
struct lane {
    LIST(struct piece) pieces;
    size_t first;
};

struct device_timeline {
    uint32_t id;
    int64_t now_ns;         /* all before it is given out */
    int64_t end_ns;         /* the latest end so far */
    struct step_claim last; /* of the event that ends then */
    struct lane lanes[LANE_COUNT];
};

static struct step_summary_row *step_at(struct timeline *timeline, uint32_t step) {
    return (struct step_summary_row *)timeline->steps.items + step - 1;
}

static struct device_timeline *find_device(struct timeline *timeline, const struct gpu_event_row *event) {
    struct device_timeline *all = timeline->devices.rows.items;
    if (all && all[timeline->last_device].id == event->device)
        return &all[timeline->last_device];
    size_t known = timeline->devices.rows.count;
    struct device_timeline *device = TALLY_ROW(&timeline->devices, struct device_timeline, event->device);
    if (timeline->devices.rows.count > known)
        *device = (struct device_timeline){
            .id = event->device, .now_ns = event->start_ns, .end_ns = event->start_ns};
    timeline->last_device = device - (struct device_timeline *)timeline->devices.rows.items;
    return device;
}

static const struct piece *running_piece(const struct lane *lane) {
    return lane->first < lane->pieces.count ? &lane->pieces.items[lane->first] : NULL;
}

static void drop_piece(struct lane *lane) {
    size_t left = lane->pieces.count - ++lane->first;
    if (left >= lane->first)
        return;
    if (left && lane->pieces.items)
        memmove(lane->pieces.items, lane->pieces.items + lane->first, left * sizeof(struct piece));
    lane->pieces.count = left;
    lane->first = 0;
}

static void give_to_pieces(struct timeline *timeline, const struct piece *const running[LANE_COUNT],
                           int64_t ns) {
    const struct piece *compute = running[LANE_COMPUTE], *comm = running[LANE_COMM];
    const struct piece *memory = running[LANE_MEMORY];
    if (compute && compute->step)
        step_at(timeline, compute->step)->compute_ns += ns;
    if (comm && comm->step) {
        step_at(timeline, comm->step)->comm_ns += ns;
        step_at(timeline, comm->step)->exposed_comm_ns += compute ? 0 : ns;
    }
    if (memory && memory->step) {
        step_at(timeline, memory->step)->memory_ns += ns;
        step_at(timeline, memory->step)->exposed_memory_ns += compute || comm ? 0 : ns;
    }
}

/* Gives out the busy time before `until_ns`. */
static void give_work(struct timeline *timeline, struct device_timeline *device, int64_t until_ns) {
    for (until_ns = MIN(until_ns, device->end_ns); device->now_ns < until_ns;) {
        const struct piece *running[LANE_COUNT];
        int64_t next_ns = until_ns;
        for (size_t i = 0; i < LANE_COUNT; i++)
            if ((running[i] = running_piece(&device->lanes[i])))
                next_ns = MIN(next_ns, running[i]->end_ns);
        give_to_pieces(timeline, running, next_ns - device->now_ns);
        for (size_t i = 0; i < LANE_COUNT; i++)
            if (running[i] && running[i]->end_ns == next_ns)
                drop_piece(&device->lanes[i]);
        device->now_ns = next_ns;
    }
}

/* The GPU waits for the next work's step once that has begun, and before that for the last one's to end. */
static void give_gap(struct timeline *timeline, const struct device_timeline *device, int64_t end_ns,
                     const struct step_claim *next) {
    int64_t turn_ns = next->step ? MIN(end_ns, MAX(device->end_ns, next->start_ns)) : end_ns;
    if (next->step)
        step_at(timeline, next->step)->idle_ns += end_ns - turn_ns;
    if (device->last.step)
        step_at(timeline, device->last.step)->idle_ns +=
            MAX(0, MIN(turn_ns, device->last.end_ns) - device->end_ns);
}

void timeline_add(struct timeline *timeline, const struct gpu_event_row *event, enum gpu_class class,
                  const struct step_claim *claim) {
    struct device_timeline *device = find_device(timeline, event);
    give_work(timeline, device, event->start_ns);
    if (event->start_ns > device->end_ns) {
        give_gap(timeline, device, event->start_ns, claim);
        device->now_ns = event->start_ns;
    }
    if (event->end_ns >= device->end_ns) {
        device->end_ns = event->end_ns;
        device->last = *claim;
    }
    if (claim->step)
        step_at(timeline, claim->step)->gpu_events++;
    struct lane *lane = &device->lanes[class == GPU_CLASS_COMPUTE ? LANE_COMPUTE
                                       : class == GPU_CLASS_COMM  ? LANE_COMM
                                                                  : LANE_MEMORY];
    struct piece *last = running_piece(lane) ? &lane->pieces.items[lane->pieces.count - 1] : NULL;
    if (event->end_ns <= (last ? last->end_ns : device->now_ns))
        return;
    if (!last || last->step != claim->step)
        last = LIST_APPEND(&lane->pieces);
    *last = (struct piece){event->end_ns, claim->step};
}

struct row_list timeline_finish(struct timeline *timeline) {
    for (EACH_ROW(struct device_timeline, device, &timeline->devices.rows)) {
        give_work(timeline, device, INT64_MAX);
        for (size_t i = 0; i < LANE_COUNT; i++)
            free(device->lanes[i].pieces.items);
    }
    tally_free(&timeline->devices);
    return timeline->steps;
}
