/* The source `metrics`: subscribes to the meters that concern a process, and stores their samples. */

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "record/metrics/metrics.h"
#include "record/target.h"
#include "store/metrics/rows.h"
#include "store/row_list.h"
#include "wire/vendors.h"

#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>

#define POLL_NS (20 * MILLISECOND_NS)
/* Meters run through the rests too, where no pace can show what they cost. */
#define BUDGET_INTERVAL_NS SECOND_NS
/* For the last readings, while the other sources are stopping too. */
#define LAST_READING_LIMIT_NS (150 * MILLISECOND_NS)

struct link {
    const struct meter_kind *kind;
    struct subscription *subscription;
};

struct metrics_state {
    struct target *target;
    char *cgroup_key, *network_key;
    LIST(struct link) links;
    struct intern_table cards;  /* the UUIDs of those that the process uses */
    struct tally last_was_zero; /* of each count, by name and series */
    sample_list samples;
    bool has_dcgm_value;
    bool has_stopped; /* other sources may take seconds more, which are no part of the recording */
    int64_t start_ns, next_ns, end_ns;
    int64_t last_ns; /* of the latest row */
};

char *metrics_cgroup_key(const struct process *process) {
    char *text = file_read(process->dir_fd, "cgroup", 65536, NULL);
    return text ? text : must_strdup("");
}

static void *open_metrics(struct target *target) {
    if (!target->settings->sources.wanted[SOURCE_ID_METRICS])
        return NULL;
    struct metrics_state *state = must_calloc(1, sizeof *state);
    struct stat namespace;
    state->target = target;
    state->cgroup_key = metrics_cgroup_key(&target->process);
    state->network_key = fstatat(target->process.dir_fd, "ns/net", &namespace, 0) == 0
                             ? must_format("%ju", (uintmax_t) namespace.st_ino)
                             : must_format("that of %d", target->process.pid);
    return state;
}

static void subscribe(struct metrics_state *state, const struct meter_kind *kind, const char *key) {
    *LIST_APPEND(&state->links) = (struct link){kind, meter_subscribe(kind, key, &state->target->process)};
}

static void start(struct metrics_state *state, int64_t now_ns) {
    AUTO_FREE char *pid = must_format("%d", state->target->process.pid);
    state->start_ns = now_ns;
    if (state->target->settings->budget_ppm)
        meters_slow_down(BUDGET_INTERVAL_NS);
    subscribe(state, &process_meter, pid);
    subscribe(state, &cgroup_meter, state->cgroup_key);
    subscribe(state, &tcp_meter, state->network_key);
    subscribe(state, &pressure_meter, "");
    subscribe(state, &rdma_meter, "");
    subscribe(state, &card_users_meter, "");
    target_set_source(state->target, SOURCE_ID_METRICS, SOURCE_ON, NULL, now_ns, 0);
}

static void use_card(struct metrics_state *state, const char *uuid) {
    bool is_new;
    uint32_t number = intern_add(&state->cards, uuid, strlen(uuid), &is_new);
    if (is_new)
        subscribe(state, is_amd_card_id(uuid) ? &amd_card_meter : &card_meter, uuid);
    if (is_new && number == 1 && state->target->settings->dcgm_url)
        subscribe(state, &dcgm_meter, state->target->settings->dcgm_url);
}

/* The probe knows them also where NVML's pids are of another namespace. */
static void use_traced_cards(struct metrics_state *state) {
    pthread_mutex_lock(&state->target->info_lock);
    LIST_EACH (device, &state->target->info.devices)
        use_card(state, device->uuid);
    pthread_mutex_unlock(&state->target->info_lock);
}

/* Most counts are of errors, and stay at zero for good. */
static bool repeats_zero(struct metrics_state *state, const struct counter_row *row, const char *name) {
    if (!counter_is_count(name))
        return false;
    uint32_t key[] = {row->name, row->series};
    bool *last_was_zero = TALLY_ROW(&state->last_was_zero, bool, key),
         repeats = *last_was_zero && row->value == 0;
    *last_was_zero = row->value == 0;
    return repeats;
}

/* Whether the sample of a meter for many processes is this one's. It may rename it. */
static bool claim(struct metrics_state *state, const struct meter_kind *kind, struct sample *sample) {
    if (kind == &card_users_meter) {
        if (strcmp(sample->name, ALL_USERS_MEMORY) == 0)
            return state->target->settings->is_standby && sample->value >= 0;
        if (strtol(sample->name, NULL, 10) != state->target->process.pid)
            return false;
        use_card(state, sample->series);
        sample->name = PROCESS_GPU_MEMORY;
        return sample->value >= 0;
    }
    if (kind != &dcgm_meter)
        return true;
    bool is_ours = intern_find(&state->cards, sample->series, strlen(sample->series));
    state->has_dcgm_value |= is_ours;
    return is_ours;
}

static void store_samples(struct metrics_state *state) {
    struct spool_stream *stream = state->target->stream;
    /* By index, since a sample may name a card and so add a link. */
    for (size_t i = 0; i < state->links.count && !state->has_stopped; i++) {
        struct link link = state->links.items[i];
        state->target->dropped[SOURCE_ID_METRICS] += meter_take(link.subscription, &state->samples);
        LIST_EACH (sample, &state->samples) {
            if (!claim(state, link.kind, sample))
                continue;
            struct counter_row row = {
                .time_ns = MAX(sample->time_ns, state->start_ns),
                .value = sample->value,
                .name = spool_intern_plain(stream, sample->name),
                .series = *sample->series ? spool_intern_plain(stream, sample->series) : 0,
                .category = spool_intern_plain(stream, "metrics"),
            };
            if (repeats_zero(state, &row, sample->name))
                continue;
            state->last_ns = MAX(state->last_ns, row.time_ns);
            spool_add_row(stream, TABLE_COUNTERS, &row);
            state->target->events[SOURCE_ID_METRICS]++;
        }
    }
}

static int64_t poll_metrics(void *context, int64_t now_ns) {
    struct metrics_state *state = context;
    /* It starts with the recording, so that the attach is no part of the means. */
    if (state->target->stage == TARGET_ATTACHING || state->has_stopped)
        return now_ns + (state->has_stopped ? POLL_NS : MILLISECOND_NS);
    if (!state->start_ns)
        start(state, now_ns);
    if (now_ns >= state->next_ns) {
        use_traced_cards(state);
        store_samples(state);
        state->next_ns = now_ns + POLL_NS;
    }
    return state->next_ns;
}

static bool try_stop_metrics(void *context, int64_t now_ns) {
    struct metrics_state *state = context;
    if (state->has_stopped)
        return true;
    state->end_ns = state->end_ns ? state->end_ns : now_ns;
    bool is_done = true;
    LIST_EACH (link, &state->links)
        is_done &= meter_finish(link->subscription, state->end_ns);
    size_t known = state->links.count;
    store_samples(state);
    return state->has_stopped = (is_done && known == state->links.count) ||
                                now_ns > state->end_ns + LAST_READING_LIMIT_NS ||
                                state->target->settings->order == ORDER_STOP_WITHOUT_WAITING;
}

static void add_trouble(char **all, const char *trouble) {
    if (!trouble || (*all && strstr(*all, trouble)))
        return;
    AUTO_FREE char *before = *all;
    *all = before ? must_format("%s. Also, %s", before, trouble) : must_strdup(trouble);
}

static char *describe_troubles(const struct metrics_state *state) {
    char *all = NULL;
    LIST_EACH (link, &state->links) {
        AUTO_FREE char *trouble = meter_trouble(link->subscription);
        add_trouble(&all, trouble);
        if (link->kind == &dcgm_meter && !trouble && !state->has_dcgm_value)
            add_trouble(
                &all,
                "the dcgm-exporter has none of the process's cards; give --dcgm-url the one of this node");
    }
    if (state->target->settings->dcgm_url && !state->cards.keys.count)
        add_trouble(&all, "it has no DCGM fields, as it was not seen to use a card");
    return all;
}

static void close_metrics(void *context) {
    struct metrics_state *state = context;
    store_samples(state);
    AUTO_FREE char *troubles = describe_troubles(state);
    if (state->start_ns)
        target_set_source(state->target, SOURCE_ID_METRICS, SOURCE_ON, troubles, 0,
                          MAX(state->last_ns, state->end_ns ? state->end_ns : clock_now_ns()));
    else if (!state->target->attached)
        target_set_source(
            state->target, SOURCE_ID_METRICS, SOURCE_OFF,
            "no other source reached the process; for metrics alone, leave the others out with --without", 0,
            0);
    LIST_EACH (link, &state->links)
        meter_unsubscribe(link->subscription);
    free(state->links.items);
    free(state->samples.items);
    intern_free(&state->cards);
    tally_free(&state->last_was_zero);
    free(state->cgroup_key);
    free(state->network_key);
    free(state);
}

const struct feed metrics_feed = {
    .open = open_metrics,
    .poll = poll_metrics,
    .try_stop = try_stop_metrics,
    .close = close_metrics,
    .check = metrics_check,
    .reads_any_process = true,
};
