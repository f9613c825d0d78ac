#include "store/summary/survey.h"

#include "base/cores.h"
#include "store/profile_internal.h"

#include <pthread.h>
#include <stdatomic.h>

struct progress {
    struct profile *profile;
    const struct summary_survey *survey;
    atomic_size_t next;
    size_t end;
    pthread_mutex_t lock; /* for the rest */
    pthread_cond_t turn_changed;
    size_t turn;
    bool failed;
    struct error *err;
};

static int load_row(const struct progress *progress, struct survey_row *row, struct error *err) {
    const struct summary_survey *survey = progress->survey;
    struct profile *profile = progress->profile;
    for (const enum table_id *table = survey->tables; *table != TABLE_COUNT; table++)
        if (summary_load_table(profile, row->process, *table, &row->summary.tables[*table], err) < 0)
            return -1;
    bool needs_names = survey->needs_names && survey->needs_names(&row->summary);
    return needs_names ? names_load(profile, row->process, &row->names, err) : 0;
}

/* Returns whether to go on. */
static bool hand_over(struct progress *progress, const struct survey_row *row, const struct error *failure) {
    pthread_mutex_lock(&progress->lock);
    while (progress->turn != row->process)
        pthread_cond_wait(&progress->turn_changed, &progress->lock);
    if (!progress->failed && failure)
        *progress->err = *failure;
    else if (!progress->failed)
        progress->survey->take(row, progress->survey->context);
    bool failed = progress->failed |= failure != NULL;
    progress->turn++;
    pthread_cond_broadcast(&progress->turn_changed);
    pthread_mutex_unlock(&progress->lock);
    return !failed;
}

static void *survey_each(void *argument) {
    struct progress *progress = argument;
    bool goes_on = true;
    for (size_t process; goes_on && (process = atomic_fetch_add(&progress->next, 1)) < progress->end;) {
        struct survey_row row = {.process = process,
                                 .info = &progress->profile->manifest.processes.items[process]};
        struct error err;
        goes_on = hand_over(progress, &row, load_row(progress, &row, &err) < 0 ? &err : NULL);
        summary_free(&row.summary);
        names_free(&row.names);
    }
    return NULL;
}

int summary_survey(struct profile *profile, struct process_range range, const struct summary_survey *survey,
                   struct error *err) {
    if (range.count > 1 && !profile->database && database_open(&profile->database, err) < 0)
        return profile_error(profile, err);
    struct progress progress = {
        .profile = profile,
        .survey = survey,
        .next = range.first,
        .end = range.first + range.count,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .turn_changed = PTHREAD_COND_INITIALIZER,
        .turn = range.first,
        .err = err,
    };
    run_on_cores(MIN(range.count, SUMMARY_WORKERS), survey_each, &progress);
    return progress.failed ? -1 : 0;
}
