#include "record/nvtx/spans.h"

#include "record/steps/ranges.h"
#include "store/json.h"

#include <math.h>

#define MAX_REMEMBERED 65536

/* A copy, since the job can change it. All zero if it has no name. */
static struct nvtx_site site_of(const struct nvtx_spans *spans, const struct nvtx_record *record) {
    const struct nvtx_site *site = record->site ? &spans->rows->session->nvtx.sites[record->site - 1] : NULL;
    if (!site || !site->is_named)
        return (struct nvtx_site){0};
    return (struct nvtx_site){.library = site->library, .function = site->function, .offset = site->offset};
}

static uint32_t name_by_site(struct nvtx_spans *spans, const struct nvtx_record *record) {
    struct probe_rows *rows = spans->rows;
    struct nvtx_site site = site_of(spans, record);
    if (!site.library)
        return probe_rows_name(rows, 0);
    uint32_t *name = &spans->site_names[record->site - 1];
    if (*name)
        return *name;
    AUTO_FREE char *library = probe_rows_text(rows, site.library);
    AUTO_FREE char *text =
        site.function ? must_format("(unnamed, in %s)", spool_name_text(rows->target->stream,
                                                                        probe_rows_name(rows, site.function)))
                      : must_format("(unnamed, at %s+0x%x)", library, site.offset);
    return *name = spool_intern_plain(rows->target->stream, text);
}

/* It becomes a name too, for the summary to refer to. */
static json_t *text_json(const struct nvtx_spans *spans, uint32_t offset) {
    AUTO_FREE char *text = offset ? probe_rows_text(spans->rows, offset) : NULL;
    struct spool_stream *stream = spans->rows->target->stream;
    /* As a name it has lost its secrets. */
    return json_text_or_null(text ? spool_name_text(stream, spool_intern_plain(stream, text)) : NULL);
}

static json_t *payload_json(const struct nvtx_record *record) {
    union {
        uint64_t bits;
        double wide;
        float narrow;
    } value = {record->payload};
    switch (record->payload_type) {
    case NV_TX_PAYLOAD_UINT64:
        if (value.bits > INT64_MAX)
            return json_sprintf("%ju", (uintmax_t)value.bits);
        return json_integer((int64_t)value.bits);
    case NV_TX_PAYLOAD_INT64:
        return json_integer((int64_t)value.bits);
    case NV_TX_PAYLOAD_UINT32:
        return json_integer((uint32_t)value.bits);
    case NV_TX_PAYLOAD_INT32:
        return json_integer((int32_t)value.bits);
    case NV_TX_PAYLOAD_DOUBLE:
        return isfinite(value.wide) ? json_real(value.wide) : json_null();
    case NV_TX_PAYLOAD_FLOAT:
        return isfinite(value.narrow) ? json_real(value.narrow) : json_null();
    default:
        return NULL;
    }
}

static uint32_t store_args(struct nvtx_spans *spans, const struct nvtx_record *record, bool is_finished) {
    uint32_t key[] = {record->domain, record->category}, library = site_of(spans, record).library;
    bool domain_is_known = record->domain || !record->takes_domain;
    const uint32_t *category_name =
        domain_is_known ? TALLY_FIND(&spans->category_names, uint32_t, key) : NULL;
    json_t *args = json_pack("{so* so* so* so* so* so*}", "domain",
                             record->takes_domain ? text_json(spans, record->domain) : NULL, "library",
                             library ? text_json(spans, library) : NULL, "category",
                             record->category ? json_integer(record->category) : NULL, "category_name",
                             category_name ? text_json(spans, *category_name) : NULL, "payload",
                             payload_json(record), "unfinished", is_finished ? NULL : json_true());
    AUTO_FREE char *text = json_object_size(args) ? json_dumps(args, JSON_COMPACT) : NULL;
    json_decref(args);
    return text ? spool_add_args(spans->rows->target->stream, text, strlen(text)) : 0;
}

/* Most ranges repeat, and building their JSON anew would take most of the reader's time. */
static uint32_t find_args(struct nvtx_spans *spans, const struct nvtx_record *record, bool is_finished) {
    if (record->payload_type || !is_finished)
        return store_args(spans, record, is_finished);
    if (!record->takes_domain && !record->site && !record->category)
        return 0;
    if (spans->args.rows.count > MAX_REMEMBERED)
        tally_free(&spans->args);
    uint32_t key[] = {record->takes_domain, record->domain, site_of(spans, record).library, record->category};
    uint32_t *args = TALLY_ROW(&spans->args, uint32_t, key);
    return *args ? *args : (*args = store_args(spans, record, true));
}

void nvtx_spans_name_category(struct nvtx_spans *spans, const struct nvtx_record *record) {
    /* Without a handle the domain may be any, and the name would show on the ranges of the others. */
    if ((record->takes_domain && !record->domain) || spans->category_names.rows.count == MAX_REMEMBERED)
        return;
    uint32_t key[] = {record->domain, record->category};
    *TALLY_ROW(&spans->category_names, uint32_t, key) = record->name;
    tally_free(&spans->args);
}

void nvtx_spans_store(struct nvtx_spans *spans, const struct nvtx_record *first, int64_t end_ns,
                      bool is_finished) {
    struct probe_rows *rows = spans->rows;
    if (!probe_times_are_valid(first->time_ns, end_ns)) {
        rows->rejected[PROBE_SOURCE_NVTX]++;
        return;
    }
    struct span_row span = {
        .start_ns = first->time_ns - rows->clock_offset_ns,
        .end_ns = end_ns - rows->clock_offset_ns,
        .correlation_id = first->action == NVTX_START ? first->number : 0,
        .name = first->name ? probe_rows_name(rows, first->name) : name_by_site(spans, first),
        .category = spool_intern_plain(rows->target->stream, "nvtx"),
        .kind = first->action == NVTX_PUSH    ? SPAN_ANNOTATION
                : first->action == NVTX_START ? SPAN_ASYNC
                                              : SPAN_INSTANT,
        .tid = probe_rows_tid(rows, first->inner_tid),
        .args = find_args(spans, first, is_finished),
    };
    spool_add_row(rows->target->stream, TABLE_SPANS, &span);
    rows->target->events[SOURCE_ID_NVTX]++;
    if (is_finished && first->action != NVTX_MARK)
        steps_see_range(rows, &span);
}

void nvtx_spans_free(struct nvtx_spans *spans) {
    tally_free(&spans->category_names);
    tally_free(&spans->args);
}
