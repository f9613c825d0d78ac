#include "store/summary/delays/feeder.h"

#include "store/summary_rows.h"

#include <stdlib.h>
#include <sys/param.h>

#define MAX_WEIGHT_NS 1000000000
#define MAX_LOOK_BACK 8192

struct sampled_thread {
    uint32_t tid;
    int64_t total_ns, active_ns, stepping_ns;
};

/* The one that runs the model, or else the main thread unless it only waits, or else the busiest. */
static int compare_claims(const struct sampled_thread *a, const struct sampled_thread *b, uint32_t main_tid) {
    bool a_is_main = a->tid == main_tid && a->active_ns > 0,
         b_is_main = b->tid == main_tid && b->active_ns > 0;
    return compare_numbers(a->stepping_ns, b->stepping_ns)
               ?: a_is_main - b_is_main ?: compare_numbers(a->active_ns, b->active_ns);
}

unsigned feeder_start(struct feeder *feeder, const struct row_list *python_summary, struct roles *roles,
                      uint32_t main_tid) {
    unsigned all = 0;
    for (EACH_ROW(const struct python_summary_row, row, python_summary)) {
        struct sampled_thread *thread = TALLY_ROW(&feeder->threads, struct sampled_thread, row->tid);
        unsigned own = roles_of_stack(roles, row->stack_id);
        all |= own;
        thread->tid = row->tid;
        thread->total_ns += row->total_ns;
        thread->active_ns += row->on_cpu_ns + row->gil_ns;
        thread->stepping_ns += own & ROLE_PASS && !(own & ROLE_LOADER) ? row->total_ns : 0;
    }
    const struct sampled_thread *best = NULL;
    for (EACH_ROW(const struct sampled_thread, thread, &feeder->threads.rows)) {
        feeder->longest_sampled_ns = MAX(feeder->longest_sampled_ns, thread->total_ns);
        best = !best || compare_claims(thread, best, main_tid) > 0 ? thread : best;
    }
    feeder->tid = best ? best->tid : 0;
    return all;
}

static bool lives_in_python(const struct feeder *feeder, uint32_t tid) {
    const struct sampled_thread *thread = TALLY_FIND(&feeder->threads, struct sampled_thread, tid);
    return thread && thread->total_ns > feeder->longest_sampled_ns / 2;
}

void feeder_offer(struct feeder *feeder, uint32_t tid) {
    if (feeder->tid && tid != feeder->tid && lives_in_python(feeder, tid))
        feeder->tid = tid;
}

/* The kernel counts a wait for a CPU once it is over, so it belongs to the samples up to this one. */
static void spread_queueing(struct feeder *feeder, int64_t queued_ns) {
    struct sighting *last = QUEUE_LAST(&feeder->sightings);
    size_t count = MIN(QUEUE_LENGTH(&feeder->sightings), MAX_LOOK_BACK);
    int64_t since_ns = last->time_ns - last->weight_ns - queued_ns;
    for (size_t back = 0; back < count && queued_ns > 0 && (last - back)->time_ns > since_ns; back++) {
        struct sighting *seen = last - back;
        if (seen->tid != last->tid)
            continue;
        int64_t part_ns = MIN(queued_ns, seen->weight_ns - seen->queued_ns);
        seen->queued_ns += part_ns;
        queued_ns -= part_ns;
    }
}

struct sighting *feeder_add(struct feeder *feeder, const struct python_sample_row *sample) {
    struct python_sample_row *holders = feeder->holders;
    if (sample->holds_gil) {
        holders[1] = holders[0].tid == sample->tid ? holders[1] : holders[0];
        holders[0] = *sample;
    }
    enum thread_wait wait = labels_known(&thread_wait_labels, sample->wait);
    const struct python_sample_row *holder = &holders[holders[0].tid == sample->tid], none = {0};
    bool is_held = wait == WAIT_LOCK && sample->time_ns - holder->time_ns < sample->weight_ns / 2 * 3 &&
                   lives_in_python(feeder, holder->tid);
    holder = wait == WAIT_GIL || is_held ? holder : &none;
    struct sighting *seen = QUEUE_APPEND(&feeder->sightings);
    *seen = (struct sighting){
        .time_ns = sample->time_ns,
        .weight_ns = MAX(0, MIN(sample->weight_ns, MAX_WEIGHT_NS)),
        .tid = sample->tid,
        .stack_id = sample->stack_id,
        .holder_tid = holder->tid,
        .holder_stack_id = holder->stack_id,
        /* A profile from before that column says only that it was blocked. */
        .wait = wait == WAIT_NONE && !sample->on_cpu ? WAIT_SLEEP : wait,
        .in_gc = sample->in_gc || (wait == WAIT_GIL && holder->in_gc),
    };
    spread_queueing(feeder, sample->queued_ns);
    return seen;
}

const struct sighting *feeder_next(struct feeder *feeder, int64_t start_ns, int64_t end_ns) {
    for (const struct sighting *seen; (seen = QUEUE_FIRST(&feeder->sightings)) && seen->time_ns < end_ns;) {
        feeder->sightings.past++;
        if (seen->tid == feeder->tid && seen->time_ns >= start_ns)
            return seen;
    }
    return NULL;
}

void feeder_free(struct feeder *feeder) {
    tally_free(&feeder->threads);
    free(feeder->sightings.list.items);
}
