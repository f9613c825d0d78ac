#include "store/summary/delays/lead.h"

#include <sys/param.h>

/* Waits of one step with no more work between them than this would be removed together, so their leads add
 * up. A later wait, such as for each token after a prefill, would take the earlier one's lead away. */
#define MAX_WORK_WITHIN_LEAD 32
#define MAX_WORK_WITHIN_SERIES 12
#define MIN_SERIES 4

void lead_add_wait(struct lead *lead, const struct gpu_wait *wait) {
    struct gpu_wait added = *wait;
    const struct gpu_wait *last = QUEUE_LAST(&lead->waits);
    /* A driver's call lies within the runtime's. */
    if (last && last->tid == wait->tid)
        added.start_ns = MAX(added.start_ns, last->end_ns);
    if (added.end_ns > added.start_ns)
        *QUEUE_APPEND(&lead->waits) = added;
}

void lead_add_sample(struct lead *lead, uint32_t tid, int64_t time_ns, uint32_t stack_id) {
    struct gpu_wait *last = QUEUE_LAST(&lead->waits);
    if (last && last->tid == tid && time_ns < last->end_ns)
        last->site.stack_id = stack_id;
}

/* The last wait of a series stands for it, unless it is trifling or no sample shows its line. */
static void take_wait(struct lead *lead, const struct gpu_wait *wait) {
    int64_t length_ns = wait->end_ns - wait->start_ns;
    if (lead->work_since_wait > MAX_WORK_WITHIN_LEAD || wait->step != lead->step)
        lead->lead_ns = 0;
    bool is_far = lead->work_since_wait > MAX_WORK_WITHIN_SERIES;
    if (is_far || wait->step != lead->step) {
        lead->follows_series = !is_far && lead->waits_in_series >= MIN_SERIES;
        lead->waits_in_series = 0;
    }
    lead->waits_in_series += lead->work_since_wait > 0;
    bool follows_at_once = !lead->work_since_wait && length_ns < lead->lead_ns;
    bool keeps_line = !wait->site.stack_id && lead->site.stack_id &&
                      (wait->site.name == lead->site.name || length_ns < lead->lead_ns);
    if (!follows_at_once && !keeps_line)
        lead->site = wait->site;
    /* A collective waits for the slowest rank, which no lead of this one's would hurry. */
    lead->lead_ns += length_ns - MAX(0, MIN(wait->end_ns, lead->collective_end_ns) -
                                            MAX(wait->start_ns, lead->collective_start_ns));
    lead->work_since_wait = 0;
    lead->step = wait->step;
}

void lead_advance(struct lead *lead, int64_t launched_ns, uint32_t tid, uint32_t other_tid) {
    for (const struct gpu_wait *wait; (wait = QUEUE_FIRST(&lead->waits)) && wait->start_ns < launched_ns;
         lead->waits.past++)
        if (wait->tid == tid || wait->tid == other_tid)
            take_wait(lead, wait);
    lead->work_since_wait++;
}

bool lead_is_in_series(const struct lead *lead) {
    return (lead->waits_in_series >= MIN_SERIES || lead->follows_series) &&
           lead->work_since_wait <= MAX_WORK_WITHIN_SERIES;
}

int64_t lead_spend(struct lead *lead, int64_t idle_ns) {
    int64_t hidden_ns = MIN(lead->lead_ns, idle_ns);
    lead->lead_ns -= hidden_ns;
    return hidden_ns;
}
