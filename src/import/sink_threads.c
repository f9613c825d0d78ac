#include "import/sink_internal.h"

#include <stdlib.h>

/* Far above any tid of Linux, and within the 31 bits that other tools take. */
#define FIRST_MADE_UP_TID 2000000001U

static bool claim(struct sink_threads *threads, uint32_t tid) {
    bool is_new;
    intern_add(&threads->taken_tids, &tid, sizeof tid, &is_new);
    return is_new;
}

static uint32_t choose_tid(struct sink_threads *threads, const char *text) {
    char *end;
    long long own = strtoll(text, &end, 10);
    if (!*end && own > 0 && own <= UINT32_MAX && claim(threads, own))
        return own;
    while (!claim(threads, FIRST_MADE_UP_TID + threads->made_up))
        threads->made_up++;
    return FIRST_MADE_UP_TID + threads->made_up;
}

uint32_t sink_thread(struct sink *sink, uint32_t file_pid, uint32_t file_tid) {
    uint32_t key[] = {file_pid, file_tid};
    struct thread_row *row = TALLY_ROW(&sink->threads.rows, struct thread_row, key);
    if (!row->tid)
        *row = (struct thread_row){.tid = choose_tid(&sink->threads, sink_name_text(sink, file_tid)),
                                   .file_pid = file_pid,
                                   .file_tid = file_tid};
    return row->tid;
}

static uint32_t *find_name(struct sink *sink, uint32_t file_pid, uint32_t file_tid) {
    uint32_t key[] = {file_pid, file_tid};
    return TALLY_ROW(&sink->threads.names, uint32_t, key);
}

void sink_name_thread(struct sink *sink, uint32_t file_pid, uint32_t file_tid, uint32_t name) {
    if (file_tid)
        *find_name(sink, file_pid, file_tid) = name;
}

void sink_name_pid(struct sink *sink, uint32_t file_pid, uint32_t name) {
    *find_name(sink, file_pid, 0) = name;
}

void sink_threads_finish(struct sink *sink) {
    for (EACH_ROW(struct thread_row, row, &sink->threads.rows.rows)) {
        row->name = row->file_tid ? *find_name(sink, row->file_pid, row->file_tid) : 0;
        row->process_name = *find_name(sink, row->file_pid, 0);
        spool_add_thread(sink->stream, row);
    }
    tally_free(&sink->threads.rows);
    tally_free(&sink->threads.names);
    intern_free(&sink->threads.taken_tids);
}
