#include "store/summary/survey.h"

#include "base/cores.h"
#include "store/profile_internal.h"

#include <pthread.h>

struct progress {
    struct profile *profile;
    const struct summary_survey *survey;
    size_t first;
    pthread_mutex_t lock; /* for the rest */
    pthread_cond_t turn_changed;
    size_t turn;
    bool failed;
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

/* Only the first process that is not loaded fails, so the error does not depend on the threads' pace. */
static int hand_over(struct progress *progress, const struct survey_row *row, bool is_loaded) {
    pthread_mutex_lock(&progress->lock);
    while (progress->turn != row->process)
        pthread_cond_wait(&progress->turn_changed, &progress->lock);
    int status = is_loaded || progress->failed ? 0 : -1;
    progress->failed |= !is_loaded;
    if (!progress->failed)
        progress->survey->take(row, progress->survey->context);
    progress->turn++;
    pthread_cond_broadcast(&progress->turn_changed);
    pthread_mutex_unlock(&progress->lock);
    return status;
}

static int survey_one(void *context, size_t index, struct error *err) {
    struct progress *progress = context;
    size_t process = progress->first + index;
    struct survey_row row = {.process = process,
                             .info = &progress->profile->manifest.processes.items[process]};
    int status = hand_over(progress, &row, load_row(progress, &row, err) >= 0);
    summary_free(&row.summary);
    names_free(&row.names);
    return status;
}

int summary_survey(struct profile *profile, struct process_range range, const struct summary_survey *survey,
                   struct error *err) {
    if (range.count > 1 && !profile->database && database_open(&profile->database, err) < 0)
        return profile_error(profile, err);
    struct progress progress = {
        .profile = profile,
        .survey = survey,
        .first = range.first,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .turn_changed = PTHREAD_COND_INITIALIZER,
        .turn = range.first,
    };
    return run_on_cores(SUMMARY_WORKERS, range.count, survey_one, &progress, err);
}
