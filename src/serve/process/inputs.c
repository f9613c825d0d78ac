/* The calls of one operator, by the shapes and types of their inputs. */

#include "serve/process/routes.h"

#include <string.h>
#include <sys/param.h>

/* In a trace each call may have arguments of its own. */
#define MAX_ARGUMENTS 500000
#define MAX_INPUTS 200

struct calls {
    int64_t count, total_ns, max_ns, longest_start_ns;
    uint32_t text; /* among the keys of `by_inputs` */
};

struct grouping {
    uint32_t name;
    int64_t count;
    struct tally by_arguments, by_inputs; /* calls */
};

static void add_calls(struct calls *into, const struct calls *calls) {
    if (!into->count || calls->max_ns > into->max_ns) {
        into->max_ns = calls->max_ns;
        into->longest_start_ns = calls->longest_start_ns;
    }
    into->count += calls->count;
    if (__builtin_add_overflow(into->total_ns, calls->total_ns, &into->total_ns))
        into->total_ns = INT64_MAX;
}

static void see_span(void *context, const void *row) {
    struct grouping *grouping = context;
    const struct span_row *span = row;
    if (span->kind != SPAN_OPERATOR || span->name != grouping->name ||
        !row_times_are_valid(span->start_ns, span->end_ns))
        return;
    grouping->count++;
    struct tally *tally = &grouping->by_arguments;
    struct calls *calls = tally->rows.count < MAX_ARGUMENTS ? TALLY_ROW(tally, struct calls, span->args)
                                                            : TALLY_FIND(tally, struct calls, span->args);
    int64_t duration_ns = span->end_ns - span->start_ns;
    if (calls)
        add_calls(calls, &(struct calls){1, duration_ns, duration_ns, span->start_ns, 0});
}

static void see_arguments(void *context, const void *row) {
    struct grouping *grouping = context;
    const struct name_row *arguments = row;
    const struct calls *calls = TALLY_FIND(&grouping->by_arguments, struct calls, arguments->id);
    json_auto_t *all = calls ? json_loads(arguments->text, 0, NULL) : NULL;
    /* PyTorch wrote the second until 1.9. */
    json_t *dims = json_object_get(all, "Input Dims") ?: json_object_get(all, "Input dims");
    if (!calls || !json_is_array(dims))
        return;
    json_t *types = json_object_get(all, "Input type");
    json_auto_t *inputs = json_pack("{sO sO?}", "dims", dims, "types", json_is_array(types) ? types : NULL);
    AUTO_FREE char *text = json_dumps(inputs, JSON_COMPACT);
    struct calls *group = tally_row(&grouping->by_inputs, text, strlen(text), sizeof *group);
    group->text = group->text ?: grouping->by_inputs.rows.count;
    add_calls(group, calls);
}

static int compare_calls(const void *left, const void *right) {
    const struct calls *a = left, *b = right;
    return compare_numbers(b->total_ns, a->total_ns) ?: compare_numbers(a->text, b->text);
}

static void grouping_free(struct grouping *grouping) {
    tally_free(&grouping->by_arguments);
    tally_free(&grouping->by_inputs);
}

static int find_operator(struct request *request, const struct analysis *analysis, uint32_t *name_ret,
                         struct error *err) {
    if (request_require(request, "operator", err) < 0)
        return -1;
    const char *wanted = request_text(request, "operator");
    for (EACH_ROW(const struct range, range, &analysis->origins.ranges[RANGE_OPERATOR]))
        if (strcmp(range->name, wanted) == 0) {
            *name_ret = range->times->name;
            return 0;
        }
    return request_refuse(request, STATUS_NOT_FOUND, err,
                          "the process has no such operator; its route `ranges` lists them");
}

json_t *inputs_reply(struct request *request, const struct analysis *analysis, struct error *err) {
    AUTO(grouping_free) struct grouping grouping = {0};
    if (find_operator(request, analysis, &grouping.name, err) < 0 ||
        scan_rows(request, TABLE_SPANS, see_span, &grouping, err) < 0 ||
        scan_rows(request, TABLE_ARGS, see_arguments, &grouping, err) < 0)
        return NULL;
    struct calls *groups = grouping.by_inputs.rows.items;
    size_t count = grouping.by_inputs.rows.count;
    rows_sort(groups, count, sizeof *groups, compare_calls);
    json_t *rows = json_array();
    for (size_t i = 0; i < MIN(count, MAX_INPUTS); i++) {
        json_t *row = json_pack("{sI sI sI sI}", "count", groups[i].count, "total_ns", groups[i].total_ns,
                                "max_ns", groups[i].max_ns, "longest_start_ns",
                                axis_place(request->axis, request->process, groups[i].longest_start_ns));
        json_object_update_new(row,
                               json_loads(intern_key(&grouping.by_inputs.keys, groups[i].text), 0, NULL));
        json_array_append_new(rows, row);
        grouping.count -= groups[i].count;
    }
    return json_pack("{sI so sI}", "count", (json_int_t)count, "rows", rows, "unlisted_calls",
                     grouping.count);
}
