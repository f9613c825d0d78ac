/* The steps of `--step-at symbol:NAME`: each runs from one entry into the function to the next. */

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/text.h"
#include "record/steps/breakpoints.h"
#include "record/steps/ledger.h"
#include "store/row_list.h"

#define POLL_NS (2 * MILLISECOND_NS)
#define SEARCH_INTERVAL_NS (50 * MILLISECOND_NS)
/* Each entry costs the job microseconds, so a function that runs more often than this is let go. */
#define ROUND_NS (50 * MILLISECOND_NS)
#define MAX_HITS_PER_ROUND 500

struct symbol_state {
    struct target *target;
    /* The searcher's until it has found the function. */
    struct symbol_search search;
    pthread_t searcher;
    _Atomic bool is_found, was_missed, must_end;

    struct breakpoints breakpoints;
    bool is_on, has_failed;
    int64_t round_start_ns, round_hits;
    hit_list hits;
    struct found_step step; /* under way */
    struct ledger ledger;
};

static void *search_until_found(void *context) {
    struct symbol_state *state = context;
    struct symbol_search *search = &state->search;
    while (!state->must_end) {
        symbol_search_more(search);
        if (search->count && search->count <= MAX_SYMBOL_ADDRESSES) {
            state->is_found = true;
            break;
        }
        AUTO_FREE char *reason =
            search->count
                ? must_format(
                      "%zu functions are named %s, and %d can be watched; add its scope and parameters",
                      search->count, search->name, MAX_SYMBOL_ADDRESSES)
                : must_format("neither the program nor its libraries have a function %s%s", search->name,
                              nearest_describe(&search->nearest, "; it may be inlined or stripped").text);
        target_set_source(state->target, SOURCE_ID_STEPS, SOURCE_UNAVAILABLE, reason, 0, 0);
        state->was_missed = true;
        clock_sleep_ns(SEARCH_INTERVAL_NS);
    }
    return NULL;
}

static void *open_feed(struct target *target) {
    const char *step_at = target->settings->step_at;
    if (!step_at || !text_starts_with(step_at, STEP_AT_SYMBOL))
        return NULL;
    struct symbol_state *state = must_calloc(1, sizeof *state);
    state->target = state->ledger.target = target;
    state->breakpoints = (struct breakpoints){.process = &target->process, .symbol = &state->search};
    state->step.entry_point = spool_intern_plain(target->stream, step_at);
    symbol_search_start(&state->search, &target->process, step_at + strlen(STEP_AT_SYMBOL));
    if (pthread_create(&state->searcher, NULL, search_until_found, state) == 0)
        return state;
    target_set_source(target, SOURCE_ID_STEPS, SOURCE_UNAVAILABLE,
                      "gputap cannot start a thread to find the symbol; raise its limit on processes", 0, 0);
    symbol_search_free(&state->search);
    free(state);
    return NULL;
}

static void give_up(struct symbol_state *state, const char *reason) {
    breakpoints_close(&state->breakpoints);
    state->has_failed = true;
    target_set_source(state->target, SOURCE_ID_STEPS, state->is_on ? SOURCE_ON : SOURCE_UNAVAILABLE, reason,
                      0, state->is_on ? clock_now_ns() : 0);
}

static int compare_hits(const void *left, const void *right) {
    return compare_numbers(((const struct hit *)left)->time_ns, ((const struct hit *)right)->time_ns);
}

static void store_steps(struct symbol_state *state) {
    state->hits.count = 0;
    breakpoints_take(&state->breakpoints, &state->hits);
    state->round_hits += (int64_t)state->hits.count;
    if (state->breakpoints.lost_hits || state->round_hits > MAX_HITS_PER_ROUND) {
        give_up(state, "the function runs so often that watching it would slow the job, so gputap let it go; "
                       "name one that runs once in each iteration");
        return;
    }
    rows_sort(state->hits.items, state->hits.count, sizeof(struct hit), compare_hits);
    LIST_EACH (hit, &state->hits) {
        state->target->expects_steps = true;
        state->step.end_ns = hit->time_ns;
        if (state->step.start_ns)
            ledger_add_step(&state->ledger, &state->step, NULL);
        state->step.start_ns = hit->time_ns;
        state->step.tid = hit->tid;
    }
    ledger_flush(&state->ledger);
}

static void follow_threads(struct symbol_state *state, int64_t now_ns) {
    struct error err;
    int remaining = breakpoints_follow_threads(&state->breakpoints, &err);
    if (remaining < 0)
        give_up(state, err.message);
    if (remaining)
        return;
    if (!state->is_on)
        target_set_source(state->target, SOURCE_ID_STEPS, SOURCE_ON, NULL, now_ns, 0);
    state->is_on = true;
    state->round_start_ns = now_ns;
    state->round_hits = 0;
}

static int64_t poll_feed(void *context, int64_t now_ns) {
    struct symbol_state *state = context;
    if (state->is_found && !state->has_failed && now_ns - state->round_start_ns >= ROUND_NS)
        follow_threads(state, now_ns);
    if (state->is_on && !state->has_failed)
        store_steps(state);
    return now_ns + POLL_NS;
}

static bool is_starting(void *context) {
    const struct symbol_state *state = context;
    return !state->is_on && !state->has_failed && (state->is_found || !state->was_missed);
}

static void close_feed(void *context) {
    struct symbol_state *state = context;
    struct target *target = state->target;
    if (state->is_on && !state->has_failed)
        store_steps(state);
    if (state->is_on && !state->has_failed)
        target_set_source(
            target, SOURCE_ID_STEPS, SOURCE_ON,
            target->events[SOURCE_ID_STEPS]
                ? NULL
                : "the function was not entered twice during the capture; record for longer, or "
                  "name one that is not inlined",
            0, clock_now_ns());
    breakpoints_close(&state->breakpoints);
    state->must_end = true;
    pthread_join(state->searcher, NULL);
    ledger_close(&state->ledger);
    target->dropped[SOURCE_ID_STEPS] = state->ledger.left_out;
    symbol_search_free(&state->search);
    free(state->hits.items);
    free(state);
}

const struct feed symbol_feed = {
    .open = open_feed, .poll = poll_feed, .is_starting = is_starting, .close = close_feed};
