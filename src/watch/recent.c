#include "watch/recent.h"

#include "watch/policy.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define MOST_ROWS 100000

static void drop_oldest(struct recent *recent) {
    struct recent_row *oldest = &recent->rows.items[recent->first_row++];
    recent->whole_since_ns = MAX(recent->whole_since_ns, oldest->time_ns);
    free(oldest->args);
    if (recent->first_row < recent->rows.count / 4)
        return;
    recent->rows.count -= recent->first_row;
    memmove(recent->rows.items, oldest + 1, recent->rows.count * sizeof *oldest);
    recent->first_row = 0;
}

/* A flush hands over its arguments in order, and then the spans that have them. */
static char *copy_args(const struct recent *recent, uint32_t id) {
    size_t index = recent->args.count ? id - recent->args.items[0].id : 0;
    return id && index < recent->args.count ? must_strdup(recent->args.items[index].text) : NULL;
}

static void forget_args(struct recent *recent) {
    LIST_EACH (args, &recent->args)
        free(args->text);
    recent->args.count = 0;
    recent->has_used_args = false;
}

static const struct recent_row *add_timed(struct recent *recent, enum table_id table, const void *row) {
    int64_t oldest_ns = clock_now_ns() - RECENT_NS;
    while (recent->first_row < recent->rows.count &&
           (recent->rows.count - recent->first_row >= MOST_ROWS ||
            recent->rows.items[recent->first_row].time_ns < oldest_ns))
        drop_oldest(recent);
    struct recent_row *copy = memcpy(LIST_APPEND(&recent->rows), row, schema[table].row_size);
    copy->table = table;
    copy->args = table == TABLE_SPANS ? copy_args(recent, copy->span.args) : NULL;
    recent->has_used_args |= copy->args != NULL;
    return copy;
}

const struct recent_row *recent_add(struct recent *recent, enum table_id table, const void *row) {
    const struct name_row *text = row;
    switch (table) {
    case TABLE_ARGS:
        if (recent->has_used_args)
            forget_args(recent);
        *LIST_APPEND(&recent->args) = (struct name_row){text->id, must_strdup(text->text)};
        return NULL;
    case TABLE_NAMES:
        *LIST_APPEND(&recent->names) = must_strdup(text->text);
        recent->kept_bytes += strlen(text->text) + sizeof(struct intern_key);
        return NULL;
    case TABLE_PYTHON_STACKS:
        *LIST_APPEND(&recent->frames) = *(const struct python_stack_row *)row;
        recent->kept_bytes += sizeof(struct python_stack_row) + sizeof(struct intern_key);
        return NULL;
    case TABLE_THREADS:
        *LIST_APPEND(&recent->threads) = *(const struct thread_row *)row;
        recent->kept_bytes += sizeof(struct thread_row) + sizeof(struct thread_ids);
        return NULL;
    case TABLE_PYTHON_SAMPLES:
    case TABLE_SPANS:
    case TABLE_COUNTERS:
        return add_timed(recent, table, row);
    default:
        return NULL;
    }
}

const char *recent_name(const struct recent *recent, uint32_t id) {
    return id && id <= recent->names.count ? recent->names.items[id - 1] : "";
}

static enum source_id source_of(const struct recent *recent, const struct recent_row *row) {
    return row->table == TABLE_PYTHON_SAMPLES ? SOURCE_ID_PYTHON
           : row->table == TABLE_COUNTERS     ? SOURCE_ID_METRICS
                                              : source_of_spans(recent_name(recent, row->span.category));
}

void recent_copy(const struct recent *recent, struct spool_stream *stream, struct process_info *process) {
    LIST_EACH (name, &recent->names)
        spool_append_text(stream, TABLE_NAMES, *name);
    LIST_EACH (thread, &recent->threads)
        spool_add_thread(stream, thread);
    LIST_EACH (frame, &recent->frames)
        spool_add_python_stack(stream, frame);
    for (size_t i = recent->first_row; i < recent->rows.count; i++) {
        struct recent_row row = recent->rows.items[i];
        if (row.time_ns < process->start_ns)
            continue;
        if (row.table == TABLE_SPANS)
            row.span.args = row.args ? spool_add_args(stream, row.args, strlen(row.args)) : 0;
        spool_add_row(stream, row.table, &row);
        enum source_id source = source_of(recent, &row);
        if (source < SOURCE_ID_COUNT)
            process->sources.items[source].events++;
    }
}

void recent_free(struct recent *recent) {
    LIST_EACH (name, &recent->names)
        free(*name);
    for (size_t i = recent->first_row; i < recent->rows.count; i++)
        free(recent->rows.items[i].args);
    forget_args(recent);
    free(recent->names.items);
    free(recent->frames.items);
    free(recent->threads.items);
    free(recent->args.items);
    free(recent->rows.items);
    *recent = (struct recent){0};
}
