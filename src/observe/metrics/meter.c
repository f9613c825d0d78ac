#include "observe/metrics/meter.h"

#include "base/clock.h"
#include "base/units.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* A rate over less time would be mostly the noise of the kernel's accounting. */
#define LEAST_GAP_NS (20 * MILLISECOND_NS)
/* A slow meter rests this many times as long as it reads, up to a limit. */
#define REST_PER_READ 20
#define LONGEST_REST_NS (2 * SECOND_NS)
#define STUCK_NS SECOND_NS
#define MAX_QUEUED 65536

struct subscription {
    struct meter *meter;
    sample_list queue;
    int64_t lost;
    struct subscription *next;
};

struct meter {
    const struct meter_kind *kind;
    char *key;
    void *state;
    struct readings readings; /* these two are its thread's */
    pthread_cond_t wake;
    struct subscription *subscribers;
    sample_list levels; /* of the last reading */
    char trouble[sizeof((struct readings){0}).trouble];
    /* When the first and the last whole reading began, and the one under way; 0 for none. */
    int64_t first_ns, last_ns, reading_since_ns;
    int64_t wanted_ns; /* a reading must begin after this */
    bool has_thread;
    struct meter *next;
};

/* Guards every meter and subscription. It is never held during a reading. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct meter *meters;
static _Atomic int64_t least_interval_ns;

void meters_slow_down(int64_t interval_ns) {
    least_interval_ns = interval_ns;
}

static void *open_state(const struct meter_kind *kind, const struct process *process) {
    void *state = must_calloc(1, kind->state_size + 1);
    if (kind->open)
        kind->open(state, process);
    return state;
}

static void close_state(const struct meter_kind *kind, void *state) {
    if (kind->close)
        kind->close(state);
    free(state);
}

static void free_meter(struct meter *meter) {
    close_state(meter->kind, meter->state);
    readings_free(&meter->readings);
    pthread_cond_destroy(&meter->wake);
    free(meter->levels.items);
    free(meter->key);
    free(meter);
}

static void deliver(struct subscription *subscription, const sample_list *samples) {
    LIST_EACH (sample, samples) {
        if (subscription->queue.count < MAX_QUEUED)
            *LIST_APPEND(&subscription->queue) = *sample;
        else
            subscription->lost++;
    }
}

static void publish(struct meter *meter) {
    struct readings *readings = &meter->readings;
    for (struct subscription *each = meter->subscribers; each; each = each->next) {
        deliver(each, &readings->new);
        each->lost += readings->resets;
    }
    meter->levels.count = 0;
    LIST_EACH (sample, &readings->new)
        if (sample->is_level)
            *LIST_APPEND(&meter->levels) = *sample;
    readings->new.count = readings->resets = 0;
    memcpy(meter->trouble, readings->trouble, sizeof meter->trouble);
    meter->last_ns = meter->reading_since_ns;
    meter->first_ns = meter->first_ns ? meter->first_ns : readings->now_ns;
    meter->reading_since_ns = 0;
}

static void *run_meter(void *argument) {
    struct meter *meter = argument;
    /* Not least SIGPIPE, which a connection may raise. */
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    pthread_mutex_lock(&lock);
    for (int64_t next_ns = 0; meter->subscribers;) {
        bool is_last = meter->wanted_ns > meter->last_ns;
        int64_t now_ns = clock_now_ns(), due_ns = next_ns;
        if (is_last && meter->last_ns)
            due_ns = MAX(meter->readings.now_ns + LEAST_GAP_NS, meter->first_ns + meter->kind->least_span_ns);
        if (now_ns < due_ns) {
            struct timespec due = clock_to_timespec(due_ns);
            pthread_cond_timedwait(&meter->wake, &lock, &due);
            continue;
        }
        meter->reading_since_ns = now_ns;
        pthread_mutex_unlock(&lock);
        meter->readings.is_last = is_last;
        meter->readings.now_ns = clock_now_ns();
        meter->kind->read(meter->state, meter->key, &meter->readings);
        int64_t cost_ns = clock_now_ns() - meter->readings.now_ns;
        int64_t rest_ns = meter->last_ns ? MIN(cost_ns * REST_PER_READ, LONGEST_REST_NS) : 0;
        int64_t interval_ns = MAX(meter->kind->interval_ns, least_interval_ns);
        next_ns = MAX(meter->readings.now_ns + interval_ns, clock_now_ns() + rest_ns);
        pthread_mutex_lock(&lock);
        publish(meter);
    }
    pthread_mutex_unlock(&lock);
    free_meter(meter);
    return NULL;
}

static struct meter *start_meter(const struct meter_kind *kind, const char *key,
                                 const struct process *process) {
    struct meter *meter = must_calloc(1, sizeof *meter);
    *meter = (struct meter){
        .kind = kind, .key = must_strdup(key), .state = open_state(kind, process), .next = meters};
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&meter->wake, &monotonic);
    pthread_t thread;
    meter->has_thread = pthread_create(&thread, NULL, run_meter, meter) == 0 && pthread_detach(thread) == 0;
    if (!meter->has_thread)
        stpcpy(meter->trouble,
               "gputap could not start a thread for some counters; raise its limit (ulimit -u)");
    return meters = meter;
}

struct subscription *meter_subscribe(const struct meter_kind *kind, const char *key,
                                     const struct process *process) {
    struct subscription *subscription = must_calloc(1, sizeof *subscription);
    pthread_mutex_lock(&lock);
    struct meter *meter = meters;
    while (meter && (meter->kind != kind || strcmp(meter->key, key) != 0))
        meter = meter->next;
    meter = meter ? meter : start_meter(kind, key, process);
    *subscription = (struct subscription){.meter = meter, .next = meter->subscribers};
    meter->subscribers = subscription;
    deliver(subscription, &meter->levels);
    pthread_mutex_unlock(&lock);
    return subscription;
}

int64_t meter_take(struct subscription *subscription, sample_list *samples) {
    sample_list emptied = {samples->items, 0, samples->capacity};
    pthread_mutex_lock(&lock);
    *samples = subscription->queue;
    subscription->queue = emptied;
    int64_t lost = subscription->lost;
    subscription->lost = 0;
    pthread_mutex_unlock(&lock);
    return lost;
}

static int64_t stuck_for_ns(const struct meter *meter) {
    int64_t reading_ns = meter->reading_since_ns ? clock_now_ns() - meter->reading_since_ns : 0;
    return reading_ns > STUCK_NS ? reading_ns : 0;
}

bool meter_finish(struct subscription *subscription, int64_t end_ns) {
    struct meter *meter = subscription->meter;
    pthread_mutex_lock(&lock);
    bool is_done = !meter->has_thread || stuck_for_ns(meter) ||
                   meter->last_ns >= (meter->kind->has_only_levels ? 1 : end_ns);
    if (!is_done && !meter->kind->has_only_levels && meter->wanted_ns < end_ns) {
        meter->wanted_ns = end_ns;
        pthread_cond_signal(&meter->wake);
    }
    pthread_mutex_unlock(&lock);
    return is_done;
}

char *meter_trouble(struct subscription *subscription) {
    const struct meter *meter = subscription->meter;
    pthread_mutex_lock(&lock);
    char *trouble = NULL;
    if (stuck_for_ns(meter))
        trouble = must_format("%s did not answer for the last %s", meter->kind->subject,
                              units_duration(stuck_for_ns(meter)).text);
    else if (*meter->trouble)
        trouble = must_strdup(meter->trouble);
    else if (!meter->last_ns)
        trouble = must_format("%s had not answered when the capture ended", meter->kind->subject);
    pthread_mutex_unlock(&lock);
    return trouble;
}

void meter_unsubscribe(struct subscription *subscription) {
    struct meter *meter = subscription->meter;
    pthread_mutex_lock(&lock);
    struct subscription **link = &meter->subscribers;
    while (*link != subscription)
        link = &(*link)->next;
    *link = subscription->next;
    if (!meter->subscribers) {
        struct meter **place = &meters;
        while (*place != meter)
            place = &(*place)->next;
        *place = meter->next;
        pthread_cond_signal(&meter->wake);
        if (!meter->has_thread)
            free_meter(meter);
    }
    pthread_mutex_unlock(&lock);
    free(subscription->queue.items);
    free(subscription);
}

void meter_read_once(const struct meter_kind *kind, const char *key, const struct process *process,
                     struct readings *readings) {
    void *state = open_state(kind, process);
    readings->now_ns = clock_now_ns();
    kind->read(state, key, readings);
    close_state(kind, state);
}
