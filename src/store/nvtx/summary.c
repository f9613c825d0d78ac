#include "store/cursor.h"
#include "store/json.h"
#include "store/nvtx/rows.h"
#include "store/rows.h"
#include "store/summary/layers.h"

#include <string.h>
#include <sys/param.h>

#define MAX_ROWS_OF_A_KIND 1000

struct traits {
    uint32_t domain, library;
    bool is_unfinished;
};

struct lookup {
    struct tally name_ids; /* by text */
    struct tally traits;   /* by the id of arguments that have any */
};

static uint32_t find_name(const struct lookup *lookup, const char *text) {
    const uint32_t *id = text ? tally_find(&lookup->name_ids, text, strlen(text), sizeof *id) : NULL;
    return id ? *id : 0;
}

static int read_traits(struct profile *profile, size_t process, struct lookup *lookup, struct error *err) {
    struct cursor *cursor = cursor_open(profile, process, TABLE_ARGS, CURSOR_ANY_ORDER);
    for (const struct name_row *row; (row = cursor_next(cursor));) {
        if (!strstr(row->text, "\"domain\":") && !strstr(row->text, "\"library\":") &&
            !strstr(row->text, "\"unfinished\":"))
            continue;
        json_t *args = json_loads(row->text, 0, NULL);
        *TALLY_ROW(&lookup->traits, struct traits, row->id) = (struct traits){
            find_name(lookup, json_string_value(json_object_get(args, "domain"))),
            find_name(lookup, json_string_value(json_object_get(args, "library"))),
            json_is_true(json_object_get(args, "unfinished")),
        };
        json_decref(args);
    }
    return cursor_close(cursor, err);
}

static void add_span(struct tally *rows, const struct lookup *lookup, const struct span_row *span) {
    const struct traits *found = TALLY_FIND(&lookup->traits, struct traits, span->args);
    struct traits traits = found ? *found : (struct traits){0};
    struct nvtx_summary_row key = {
        .name = span->name, .domain = traits.domain, .library = traits.library, .kind = span->kind};
    struct nvtx_summary_row *row = TALLY_ROW(rows, struct nvtx_summary_row, key);
    if (!row->count)
        *row = key;
    row->count++;
    row->unfinished += traits.is_unfinished;
    row->total_ns += span->end_ns - span->start_ns;
    row->max_ns = MAX(row->max_ns, span->end_ns - span->start_ns);
}

static int compare_rows(const void *left, const void *right) {
    const struct nvtx_summary_row *a = left, *b = right;
    int order = compare_numbers(a->kind, b->kind);
    order = order ? order : compare_numbers(b->total_ns, a->total_ns);
    order = order ? order : compare_numbers(b->count, a->count);
    return order ? order : memcmp(a, b, sizeof *a);
}

static void keep_largest(struct row_list *rows) {
    struct nvtx_summary_row *all = rows->items;
    rows_sort(all, rows->count, sizeof *all, compare_rows);
    size_t kept = 0;
    for (size_t i = 0; i < rows->count; i++)
        if (kept < MAX_ROWS_OF_A_KIND || all[kept - MAX_ROWS_OF_A_KIND].kind != all[i].kind)
            all[kept++] = all[i];
    rows->count = kept;
}

int nvtx_summarise(struct profile *profile, size_t process, const struct names *names,
                   struct row_list tables[TABLE_COUNT], struct error *err) {
    const struct process_info *info = &profile_manifest(profile)->processes.items[process];
    const struct source_info *source = process_find_source(info, "nvtx");
    if (info->origin_file || !source || source->state != SOURCE_ON || !source->events)
        return 0;
    struct lookup lookup = {0};
    struct tally rows = {0};
    LIST_EACH (name, &names->rows)
        *(uint32_t *)tally_row(&lookup.name_ids, name->text, strlen(name->text), sizeof name->id) = name->id;
    int status = read_traits(profile, process, &lookup, err);
    struct cursor *cursor = cursor_open(profile, process, TABLE_SPANS, CURSOR_ANY_ORDER);
    for (const struct span_row *span; (span = cursor_next(cursor));)
        if (strcmp(names_text(names, span->category), "nvtx") == 0)
            add_span(&rows, &lookup, span);
    tables[TABLE_NVTX_SUMMARY] = tally_take_rows(&rows);
    keep_largest(&tables[TABLE_NVTX_SUMMARY]);
    tally_free(&lookup.name_ids);
    tally_free(&lookup.traits);
    return status | cursor_close(cursor, err);
}
