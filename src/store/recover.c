/* Makes sense of a capture that never finished. */

#include "base/cleanup.h"
#include "store/profile_internal.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/param.h>

/* The recorder may have died between opening a stream and saving the manifest that lists its process. */
static void add_unlisted_processes(struct profile *profile) {
    int fd = folder_open(profile->dir_fd, SPOOL_FOLDER, O_RDONLY | O_DIRECTORY);
    AUTO_CLOSEDIR DIR *dir = fd < 0 ? NULL : fdopendir(fd);
    enum { MAX_UNLISTED = 1024 };
    size_t limit = profile->manifest.processes.count + MAX_UNLISTED;
    for (const struct dirent *entry; dir && (entry = readdir(dir));) {
        char *end;
        size_t index = strtoul(entry->d_name, &end, 10);
        while (!*end && index < limit && index >= profile->manifest.processes.count)
            *LIST_APPEND(&profile->manifest.processes) =
                (struct process_info){.pid = UNKNOWN_NUMBER, .rank = UNKNOWN_NUMBER};
    }
    free(profile->places);
    profile->places = must_calloc(profile->manifest.processes.count, sizeof *profile->places);
}

static void widen(int64_t *start_ns, int64_t *end_ns, int64_t first_ns, int64_t last_ns) {
    if (*start_ns <= 0)
        *start_ns = first_ns;
    *end_ns = MAX(*end_ns, last_ns);
}

/* Nothing is converted while recording, so the spool's index has every row's count and time. */
static void recover_source(struct process_info *process, const struct sorter_index *spooled,
                           const char *name) {
    if (!spooled->blocks.count)
        return;
    struct source_info *source = process_find_source(process, name);
    if (!source) {
        source = LIST_APPEND(&process->sources);
        source->name = must_strdup(name);
    }
    if (source->state != SOURCE_ON) {
        source->state = SOURCE_ON;
        free(source->reason);
        source->reason = NULL;
    }
    source->events = (int64_t)(spooled->segments.end_row - spooled->segments.first_row);
    int64_t first_ns = spooled->blocks.items[0].low.time_ns;
    LIST_EACH (block, &spooled->blocks) {
        widen(&source->start_ns, &source->end_ns, first_ns, block->high.time_ns);
        widen(&process->start_ns, &process->end_ns, first_ns, block->high.time_ns);
    }
}

static void recover_process(struct process_info *process, const struct process_places *places) {
    for (enum table_id table = 0; table < FIRST_SUMMARY_TABLE; table++)
        if (schema[table].source)
            recover_source(process, &places->tables[table].spooled, schema[table].source);
    process->end_ns = MAX(process->end_ns, process->start_ns);
    LIST_EACH (source, &process->sources)
        if (source->state == SOURCE_ON && source->start_ns > 0 && source->end_ns < source->start_ns)
            source->end_ns = MAX(process->end_ns, source->start_ns);
}

static const char *describe_state(const struct profile *profile) {
    if (flock(profile->dir_fd, LOCK_SH | LOCK_NB) < 0 && errno == EWOULDBLOCK)
        return "this capture is still being recorded; the report shows what it has written so far";
    flock(profile->dir_fd, LOCK_UN);
    if (profile->state == PROFILE_CONVERTING)
        return "this capture ran to its end, but saving it was cut short; the report is made from its spool";
    return "this capture was cut short: its recorder was killed or ran out of disk. The report shows what it "
           "had written; how many events were dropped and how the detach went are not known";
}

int profile_recover(struct profile *profile, struct error *err) {
    /* While it is being converted, all of its input has been read. */
    if (profile->state == PROFILE_RECORDING && folder_file_size(profile->dir_fd, IMPORT_MARK_FILE) >= 0) {
        error_set(err,
                  "it is an import that was interrupted or is still running; let `gputap import` finish");
        return profile_error(profile, err);
    }
    add_unlisted_processes(profile);
    bool damaged = false;
    for (size_t i = 0; i < profile->manifest.processes.count; i++) {
        if (profile_find_rows(profile, i, &damaged, err) < 0)
            return profile_error(profile, err);
        if (profile->state == PROFILE_RECORDING)
            recover_process(&profile->manifest.processes.items[i], &profile->places[i]);
    }
    *LIST_APPEND(&profile->manifest.warnings) = must_strdup(describe_state(profile));
    if (damaged)
        *LIST_APPEND(&profile->manifest.warnings) =
            must_format("files of %s are missing or short, so the report lacks some of the capture; copy the "
                        "whole folder again",
                        profile->path);
    return 0;
}
