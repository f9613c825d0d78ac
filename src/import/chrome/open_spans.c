#include "import/chrome/open_spans.h"

#include "base/cleanup.h"
#include "base/text.h"
#include "base/units.h"

#include <search.h>
#include <string.h>

/* Past this, a begin is stored as an instant, which keeps memory fixed. */
#define MAX_OPEN_BYTES (128 << 20)

struct open_span {
    uint64_t key[3];
    struct span_row row;
    char *args;
    struct open_span *outer; /* of the same key */
};

static struct open_span span_of(const struct span_row *row) {
    if (row->kind == SPAN_ASYNC)
        return (struct open_span){
            {1, row->correlation_id, (uint64_t)row->category << 32 | row->name}, *row, 0, 0};
    return (struct open_span){{0, row->tid, 0}, *row, 0, 0};
}

static int compare_keys(const void *left, const void *right) {
    return memcmp(left, right, sizeof((struct open_span *)NULL)->key);
}

static size_t bytes_of(const char *args) {
    return 2 * sizeof(struct open_span) + (args ? strlen(args) : 0);
}

static void store(struct sink *sink, struct span_row row, const char *first_args, const char *last_args) {
    AUTO_FREE char *joined = first_args && last_args ? must_format("%.*s,%s", (int)strlen(first_args) - 1,
                                                                   first_args, last_args + 1)
                                                     : NULL;
    const char *args = joined ? joined : first_args ? first_args : last_args;
    row.args = args ? sink_args(sink, args, strlen(args)) : 0;
    sink_span(sink, &row);
}

static void store_alone(struct open_spans *open, struct sink *sink, struct span_row row, const char *args) {
    open->first_name = open->first_name ? open->first_name : row.name;
    row.kind = SPAN_INSTANT;
    store(sink, row, args, NULL);
}

void open_spans_begin(struct open_spans *open, struct sink *sink, const struct span_row *row,
                      const char *args) {
    if (open->bytes > MAX_OPEN_BYTES) {
        open->unclosed++;
        store_alone(open, sink, *row, args);
        return;
    }
    struct open_span *span = must_resize(NULL, 1, sizeof *span);
    *span = span_of(row);
    span->args = args ? must_strdup(args) : NULL;
    open->bytes += bytes_of(args);
    struct open_span **innermost = tsearch(span, &open->tree, compare_keys);
    if (!innermost)
        abort();
    span->outer = *innermost == span ? NULL : *innermost;
    *innermost = span;
}

static void close_span(struct open_spans *open, struct sink *sink, struct open_span **innermost,
                       int64_t end_ns, const char *args) {
    struct open_span *span = *innermost;
    if (span->outer)
        *innermost = span->outer;
    else
        tdelete(span, &open->tree, compare_keys);
    span->row.end_ns = end_ns;
    store(sink, span->row, span->args, args);
    open->bytes -= bytes_of(span->args);
    free(span->args);
    free(span);
}

void open_spans_end(struct open_spans *open, struct sink *sink, const struct span_row *row,
                    const char *args) {
    struct open_span wanted = span_of(row);
    struct open_span **innermost = tfind(&wanted, &open->tree, compare_keys);
    if (innermost) {
        close_span(open, sink, innermost, row->end_ns, args);
    } else {
        open->unopened++;
        store_alone(open, sink, *row, args);
    }
}

void open_spans_finish(struct open_spans *open, struct sink *sink, int64_t end_ns, struct import *import) {
    /* A node of the tree starts with its key's address, and the root is a node. */
    while (open->tree) {
        struct open_span **innermost = open->tree;
        open->unclosed++;
        open->first_name = open->first_name ? open->first_name : (*innermost)->row.name;
        close_span(open, sink, innermost, end_ns, NULL);
    }
    AUTO_FREE char *name = text_fit(sink_name_text(sink, open->first_name), 60, TEXT_CUT_END);
    if (open->unclosed || open->unopened)
        import_warn(
            import,
            "has ranges that lack one side, such as \"%s\": %s with no end, which run to the end of the "
            "trace, and %s with no begin, which are kept as instants",
            name, units_count(open->unclosed).text, units_count(open->unopened).text);
}
