/* Stands between the recorder and the server: progress goes up, and the common start comes down. */

#include "base/units.h"
#include "fleet/agent/errand.h"
#include "fleet/agent/recorder.h"

#include <sys/param.h>

#define TICK_NS (10 * MILLISECOND_NS)
#define CLOCK_INTERVAL_NS (10 * SECOND_NS)
/* The start has passed when it is chosen. This allows for a clock that was set meanwhile. */
#define FURTHEST_START_NS (10 * SECOND_NS)
/* Twice what the server allows the slowest node to attach in, before the time for its steps. */
#define ARMED_LIMIT_NS (120 * SECOND_NS)
#define LONGEST_WAIT_FOR_STEPS_NS (3600 * SECOND_NS)

static struct progress read_progress(struct errand *errand, const struct board *board) {
    const struct order_settings *settings = &errand->order.settings;
    if (board->stage >= CAPTURE_DETACHING)
        return (struct progress){.state = "analysing"};
    if (!board->rendezvous.armed_ns)
        return (struct progress){.state = "attaching"};
    errand->first_step_ns = board->rendezvous.first_step_ns;
    if (!board->rendezvous.start_ns)
        return (struct progress){.state = "armed"};
    if (settings->steps)
        return (struct progress){"recording", board->steps_done, settings->steps};
    return (struct progress){"recording",
                             MAX(MIN(board->elapsed_ns, settings->duration_ns), 0) / MILLISECOND_NS,
                             settings->duration_ns / MILLISECOND_NS};
}

/* The job is traced all the while, so the server cannot put the start off for ever. */
static int pass_start_on(struct errand *errand, struct rendezvous *rendezvous, struct error *err) {
    const struct node *node = errand->line->node;
    const struct order_settings *settings = &errand->order.settings;
    int64_t start_unix_ns = node->start_unix_ns, now_ns = clock_now_ns();
    /* That start may be the next order's. */
    if (node->is_recalled)
        return 0;
    if (!start_unix_ns) {
        int64_t limit_ns =
            ARMED_LIMIT_NS + MIN(settings->step_timeout_ns * (settings->skip + 3), LONGEST_WAIT_FOR_STEPS_NS);
        if (now_ns - rendezvous->armed_ns < limit_ns)
            return 0;
        return error_set(err, "the server chose no start in %s; check the node's network, and record again",
                         units_duration(limit_ns).text);
    }
    int64_t start_ns = start_unix_ns - errand->clock.to_server_ns;
    int64_t earliest_ns = settings->steps ? 1 : rendezvous->armed_ns - settings->duration_ns;
    if (start_ns > now_ns + FURTHEST_START_NS || start_ns < MAX(earliest_ns, 1))
        return error_set(
            err,
            "the common start is %s %s, as when the server's clock is set during a capture; record again",
            units_duration(llabs(start_ns - now_ns)).text, start_ns > now_ns ? "ahead" : "past");
    state_note_recorded(&node->state, errand->order.capture);
    rendezvous->start_ns = start_ns;
    return 0;
}

/* One offset serves the whole capture, so what the clocks drift apart adds to its uncertainty. */
static void check_clock(struct errand *errand, struct rendezvous *rendezvous) {
    struct clock_reading now, *first = &errand->clock;
    if (line_read_clock(errand->line, &now, &(struct error){0}) == 0)
        rendezvous->clock_uncertainty_ns = first->uncertainty_ns =
            MAX(first->uncertainty_ns, llabs(now.to_server_ns - first->to_server_ns) + now.uncertainty_ns);
}

int errand_watch_recorder(struct errand *errand, bool from_left_rows, struct error *err) {
    struct recorder recorder;
    if (recorder_start(&recorder, errand->line->node->options, errand->folder,
                       from_left_rows ? NULL : &errand->order, &errand->clock, err) < 0)
        return -1;
    AUTO(recorder_close) struct recorder running = recorder;
    struct board *board = running.board;
    struct rendezvous *rendezvous = &board->rendezvous;
    for (int64_t next_clock_ns = clock_now_ns() + CLOCK_INTERVAL_NS; !child_has_ended(&running.child);
         clock_sleep_ns(TICK_NS)) {
        bool is_recording = board->stage == CAPTURE_RECORDING;
        if (is_recording && rendezvous->armed_ns && !rendezvous->start_ns &&
            pass_start_on(errand, rendezvous, err) < 0)
            return -1;
        if (!errand_tell(errand, from_left_rows ? (struct progress){.state = "analysing"}
                                                : read_progress(errand, board)))
            return error_set(err, "the order was recalled");
        if (is_recording && clock_now_ns() >= next_clock_ns) {
            check_clock(errand, rendezvous);
            next_clock_ns = clock_now_ns() + CLOCK_INTERVAL_NS;
        }
    }
    return child_outcome(&running.child, err);
}
