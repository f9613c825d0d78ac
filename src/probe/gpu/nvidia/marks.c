#include "probe/gpu/nvidia/marks.h"

#include "probe/channel.h"
#include "probe/gpu/nvidia/abi.h"
#include "probe/gpu/nvidia/driver.h"
#include "probe/gpu/nvidia/graphs.h"

static struct { void *context, *event; } marks[SESSION_MAX_DEVICES];

static bool is_saturated(int id) {
    const struct session_device *device = &session->status.devices[id];
    for (int i = 0; i < SESSION_MAX_DEVICES && device->in_use; i++)
        if (memcmp(session->orders.saturated_cards[i], device->uuid, sizeof device->uuid) == 0)
            return true;
    return false;
}

bool marks_are_needed(void) {
    /* Asked only then: the driver does not answer while a job that is starting creates its context, and the
     * job's first kernels would be missed. */
    static const uint8_t none[sizeof session->orders.saturated_cards];
    if (memcmp(session->orders.saturated_cards, none, sizeof none) == 0)
        return false;
    driver_describe_devices(session->status.devices);
    for (int id = 0; id < SESSION_MAX_DEVICES; id++)
        if (is_saturated(id))
            return true;
    return false;
}

/* Or its queries would break a graph capture that the job begins later. Marks can outlive the thread that
 * placed them. */
static void relax_this_thread(void) {
    static _Thread_local bool is_relaxed;
    int mode = NV_CAPTURE_MODE_RELAXED;
    if (!is_relaxed)
        driver.exchange_capture_mode(&mode);
    is_relaxed = true;
}

static bool is_reached(void *event) {
    relax_this_thread();
    return driver.query_event(event) != NV_NOT_READY;
}

static void place(int id) {
    unsigned flags;
    int active = 0;
    /* Retaining a context that the job has given up would create it anew. */
    if (driver.get_primary_state(id, &flags, &active) != NV_SUCCESS || !active ||
        driver.retain_primary(&marks[id].context, id) != NV_SUCCESS)
        return;
    driver.set_context(marks[id].context);
    if (driver.create_event(&marks[id].event, NV_EVENT_NO_TIMING) != NV_SUCCESS)
        marks[id].event = NULL;
    else if (driver.record_context_event)
        driver.record_context_event(marks[id].context, marks[id].event);
    else
        driver.record_event(marks[id].event, NULL); /* sees only the streams that the default one waits for */
    driver.set_context(NULL);
}

bool marks_place(void) {
    if (graphs_capture_is_open())
        return false;
    relax_this_thread();
    int count = 0;
    driver.count_devices(&count);
    for (int id = 0; id < count && id < SESSION_MAX_DEVICES; id++)
        place(id);
    return true;
}

bool marks_are_reached(void) {
    for (int id = 0; id < SESSION_MAX_DEVICES; id++)
        if (marks[id].event && !is_reached(marks[id].event))
            return false;
    marks_release();
    return true;
}

void marks_release(void) {
    for (int id = 0; id < SESSION_MAX_DEVICES; id++) {
        if (marks[id].event)
            driver.destroy_event(marks[id].event);
        if (marks[id].context)
            driver.release_primary(id);
        marks[id].event = marks[id].context = NULL;
    }
}
