#include "observe/io/tracer.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "observe/io/programs.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <string.h>

#define RECORDS_PER_DRAIN 8192
/* Enough drains to empty a full ring. */
#define FINAL_DRAINS 64
/* However many threads ask. */
#define DRAIN_INTERVAL_NS (2 * MILLISECOND_NS)
#define INBOX_BYTES (16 << 20)

/* In an inbox each record follows its size, and both are 8-aligned. */
static size_t size_in_inbox(uint64_t record_size) {
    return sizeof(uint64_t) + (record_size + 7) / 8 * 8;
}

static bool is_brief_call(const struct record_head *head) {
    const struct call_record *call = (const struct call_record *)head;
    return head->kind == RECORD_CALL && call->end_ns - call->start_ns < BRIEF_CALL_NS;
}

static void deliver(struct subscription *subscription, const struct record_head *head, uint64_t size) {
    struct inbox *inbox = &subscription->arriving;
    size_t needed = inbox->size + size_in_inbox(size);
    if (needed > (is_brief_call(head) ? INBOX_BYTES / 4 * 3 : INBOX_BYTES)) {
        subscription->dropped_here += head->kind != RECORD_SUBJECT;
        return;
    }
    if (needed > inbox->capacity) {
        inbox->capacity = 2 * needed;
        inbox->bytes = must_resize(inbox->bytes, inbox->capacity, 1);
    }
    memcpy(inbox->bytes + inbox->size, &size, sizeof size);
    memcpy(inbox->bytes + inbox->size + sizeof size, head, size);
    inbox->size = needed;
    atomic_store_explicit(&subscription->has_arrivals, true,
                          memory_order_relaxed); /* the lock orders the rest */
}

/* An error ends the drain, after this record. */
static int take_record(void *context, void *record, size_t size) {
    struct tracer *tracer = context;
    const struct record_head *head = record;
    struct subscription *subscription = tracer->subscriptions.items[head->ticket - 1];
    if (subscription)
        deliver(subscription, head, size);
    return ++tracer->drained < RECORDS_PER_DRAIN ? 0 : -EAGAIN;
}

/* Returns whether more may wait. */
static bool drain(struct tracer *tracer) {
    tracer->drained = 0;
    return ring_buffer__consume(tracer->ring) < 0;
}

static int start_programs(struct tracer *tracer, struct error *err) {
    if (programs_load(tracer, err) < 0)
        return -1;
    tracer->ring = ring_buffer__new(tracer_map_fd(tracer, "ring"), take_record, tracer, NULL);
    return tracer->ring ? programs_attach(tracer, err)
                        : error_from_errno(err, "cannot map an eBPF ring buffer");
}

struct subscription *tracer_subscribe(struct tracer *tracer, pid_t pid, struct error *err) {
    struct subscription *subscription = NULL;
    pthread_mutex_lock(&tracer->lock);
    if (!tracer->subscribers && !*tracer->failure.message && start_programs(tracer, &tracer->failure) < 0)
        programs_unload(tracer);
    if (tracer->object) {
        subscription = must_calloc(1, sizeof *subscription);
        *LIST_APPEND(&tracer->subscriptions) = subscription;
        *subscription =
            (struct subscription){.tracer = tracer, .pid = pid, .ticket = tracer->subscriptions.count};
        tracer->subscribers++;
    } else {
        *err = tracer->failure;
    }
    pthread_mutex_unlock(&tracer->lock);
    return subscription;
}

int subscription_start(struct subscription *subscription, struct error *err) {
    struct tracer *tracer = subscription->tracer;
    struct traced_process process = {.ticket = subscription->ticket};
    pthread_mutex_lock(&tracer->lock);
    int status = bpf_map_update_elem(tracer_map_fd(tracer, "targets"), &subscription->pid, &process, BPF_ANY);
    pthread_mutex_unlock(&tracer->lock);
    return status < 0 ? error_from_errno(err, "cannot add process %d to the eBPF filter", subscription->pid)
                      : 0;
}

/* False once it has stopped, or if the pid has a newer subscription, as after exec. */
static bool read_kernel_drops(struct subscription *subscription) {
    struct traced_process process;
    if (bpf_map_lookup_elem(tracer_map_fd(subscription->tracer, "targets"), &subscription->pid, &process) <
            0 ||
        process.ticket != subscription->ticket)
        return false;
    subscription->dropped_in_kernel = (int64_t)process.dropped;
    return true;
}

int64_t subscription_stop(struct subscription *subscription) {
    struct tracer *tracer = subscription->tracer;
    pthread_mutex_lock(&tracer->lock);
    if (read_kernel_drops(subscription))
        bpf_map_delete_elem(tracer_map_fd(tracer, "targets"), &subscription->pid);
    int64_t stopped_ns = clock_now_ns();
    for (int i = 0; i < FINAL_DRAINS && drain(tracer);)
        i++;
    pthread_mutex_unlock(&tracer->lock);
    return stopped_ns;
}

void subscription_fetch(struct subscription *subscription) {
    struct tracer *tracer = subscription->tracer;
    int64_t now_ns = clock_now_ns();
    if (now_ns < tracer->next_drain_ns || pthread_mutex_trylock(&tracer->lock) != 0)
        return;
    tracer->next_drain_ns = drain(tracer) ? now_ns : now_ns + DRAIN_INTERVAL_NS;
    pthread_mutex_unlock(&tracer->lock);
}

const struct record_head *subscription_next(struct subscription *subscription) {
    if (subscription->read_size == subscription->reading.size) {
        if (!subscription->has_arrivals)
            return NULL;
        struct inbox emptied = subscription->reading;
        emptied.size = subscription->read_size = 0;
        pthread_mutex_lock(&subscription->tracer->lock);
        subscription->reading = subscription->arriving;
        subscription->arriving = emptied;
        subscription->has_arrivals = false;
        pthread_mutex_unlock(&subscription->tracer->lock);
    }
    const uint64_t *size = (const uint64_t *)(subscription->reading.bytes + subscription->read_size);
    subscription->read_size += size_in_inbox(*size);
    return (const struct record_head *)(size + 1);
}

int64_t subscription_dropped(struct subscription *subscription) {
    read_kernel_drops(subscription);
    return subscription->dropped_in_kernel + subscription->dropped_here;
}

void subscription_end(struct subscription *subscription) {
    if (!subscription)
        return;
    struct tracer *tracer = subscription->tracer;
    pthread_mutex_lock(&tracer->lock);
    tracer->subscriptions.items[subscription->ticket - 1] = NULL;
    if (--tracer->subscribers == 0)
        programs_unload(tracer);
    pthread_mutex_unlock(&tracer->lock);
    free(subscription->arriving.bytes);
    free(subscription->reading.bytes);
    free(subscription);
}
