#include "observe/metrics/readings.h"

#include "base/cleanup.h"
#include "base/clock.h"

#include <math.h>
#include <stdarg.h>
#include <string.h>

#define MAX_SERIES 4096

/* NULL if there are too many, or this reading has had the series already. */
static struct series_state *find_series(struct readings *readings, const char *name, const char *series) {
    AUTO_FREE char *key = must_format("%s %s", name, series);
    uint32_t id = intern_find(&readings->keys, key, strlen(key));
    if (id)
        return readings->series.items[id - 1].read_ns == readings->now_ns ? NULL
                                                                          : &readings->series.items[id - 1];
    if (readings->series.count == MAX_SERIES) {
        readings_trouble(readings, "of %s and others, only the first %d series are recorded", name,
                         MAX_SERIES);
        return NULL;
    }
    intern_add(&readings->keys, key, strlen(key), NULL);
    struct series_state *state = LIST_APPEND(&readings->series);
    *state = (struct series_state){.name = must_strdup(name), .series = must_strdup(series)};
    return state;
}

void readings_mean(struct readings *readings, const char *name, const char *series, int64_t since_ns,
                   double value) {
    struct series_state *state = isfinite(value) ? find_series(readings, name, series) : NULL;
    if (!state)
        return;
    state->read_ns = readings->now_ns;
    *LIST_APPEND(&readings->new) =
        (struct sample){since_ns, value, state->name, state->series, since_ns == readings->now_ns};
}

void readings_level(struct readings *readings, const char *name, const char *series, double value) {
    readings_mean(readings, name, series, readings->now_ns, value);
}

/* Returns the sample of the counter's growth, or NULL. */
static struct sample *add_growth(struct readings *readings, const char *name, const char *series,
                                 uint64_t counter) {
    struct series_state *state = find_series(readings, name, series);
    if (!state)
        return NULL;
    struct series_state before = *state;
    state->read_ns = readings->now_ns;
    state->counter = counter;
    /* A wrap cannot be told from a reset, so how far it went is not known. */
    readings->resets += counter < before.counter;
    if (!before.read_ns || counter < before.counter)
        return NULL;
    struct sample *sample = LIST_APPEND(&readings->new);
    *sample = (struct sample){before.read_ns, (double)(counter - before.counter), state->name, state->series,
                              false};
    return sample;
}

void readings_rate(struct readings *readings, const char *name, const char *series, uint64_t counter,
                   double scale) {
    struct sample *sample = add_growth(readings, name, series, counter);
    if (sample)
        sample->value *= scale * SECOND_NS / (double)(readings->now_ns - sample->time_ns);
}

void readings_count(struct readings *readings, const char *name, const char *series, uint64_t counter) {
    add_growth(readings, name, series, counter);
}

void readings_trouble(struct readings *readings, const char *format, ...) {
    va_list args;
    va_start(args, format);
    vsnprintf(readings->trouble, sizeof readings->trouble, format, args);
    va_end(args);
}

void readings_free(struct readings *readings) {
    LIST_EACH (state, &readings->series) {
        free(state->name);
        free(state->series);
    }
    free(readings->series.items);
    free(readings->new.items);
    intern_free(&readings->keys);
}
