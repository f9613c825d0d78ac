#include "import/chrome/launch_flows.h"

#include <stdlib.h>

/* Of rows, and of points. This keeps memory fixed. */
#define MAX_WAITING (1 << 18)

struct point {
    struct lane lane;
    int64_t time_ns;
};

static int64_t id_at(const struct launch_flows *flows, struct lane lane, int64_t time_ns) {
    struct point point = {lane, time_ns};
    uint32_t place = flows->are_needless ? 0 : intern_find(&flows->points, &point, sizeof point);
    return place ? flows->ids.items[place - 1] : 0;
}

void launch_flows_flush(struct launch_flows *flows, struct sink *sink) {
    LIST_EACH (row, &flows->rows) {
        if (row->is_call) {
            row->call.correlation_id |= id_at(flows, row->lane, row->call.start_ns);
            sink_api_call(sink, &row->call);
        } else {
            row->gpu.correlation_id |= id_at(flows, row->lane, row->gpu.start_ns);
            sink_gpu_event(sink, &row->gpu);
        }
    }
    free(flows->rows.items);
    intern_free(&flows->points);
    free(flows->ids.items);
    *flows = (struct launch_flows){.are_needless = flows->are_needless};
}

void launch_flows_add_row(struct launch_flows *flows, struct sink *sink, const struct waiting_row *row) {
    flows->are_needless = row->is_call ? row->call.correlation_id : row->gpu.correlation_id;
    /* Before the row, since its point follows it. */
    if (flows->rows.count == MAX_WAITING)
        launch_flows_flush(flows, sink);
    *LIST_APPEND(&flows->rows) = *row;
    if (flows->are_needless)
        launch_flows_flush(flows, sink);
}

void launch_flows_add_point(struct launch_flows *flows, struct lane lane, int64_t time_ns, int64_t id) {
    if (flows->ids.count == MAX_WAITING)
        return;
    struct point point = {lane, time_ns};
    bool is_new;
    uint32_t place = intern_add(&flows->points, &point, sizeof point, &is_new);
    if (is_new)
        *LIST_APPEND(&flows->ids) = id;
    else if (flows->ids.items[place - 1] != id)
        flows->ids.items[place - 1] = 0; /* it is not known which is whose */
}
