#include "capture.h"

#include "store/parquet_writer.h"
#include "store/profile_internal.h"
#include "store/zoom/zoom.h"

#include <fcntl.h>
#include <string.h>
#include <sys/param.h>

/* More than two parts, so that pages stand on pages. */
#define MANY_KERNELS 540000
#define FEW_KERNELS 70000
#define STREAMS 3

struct kernel {
    int64_t start_ns, end_ns;
    uint32_t stream;
};

/* They overlap across streams, never within one. No two start together. */
static struct kernel *add_kernels(struct capture *capture, size_t count) {
    struct kernel *kernels = must_calloc(count, sizeof *kernels);
    uint64_t seed = 1;
    int64_t now_ns = MS, free_ns[STREAMS] = {0};
    for (size_t i = 0; i < count; i++) {
        uint32_t stream = seeded_random(&seed, STREAMS);
        now_ns += 1 + (int64_t)seeded_random(&seed, i % 50000 ? 2000 : 90 * MS);
        now_ns = MAX(now_ns, free_ns[stream]);
        free_ns[stream] = now_ns + (int64_t)seeded_random(&seed, i % 997 ? 1500 : MS);
        kernels[i] = (struct kernel){now_ns, free_ns[stream], stream};
        capture_event(
            capture, "kernel",
            (struct gpu_event_row){.start_ns = now_ns, .end_ns = free_ns[stream], .stream = stream});
    }
    assert_int_equal(capture_finish(capture), 0);
    return kernels;
}

static int merge_all(struct zoom_process *process, int64_t from_ns, int64_t to_ns,
                     struct slice_merger *merger, struct error *err) {
    const struct tally *tracks = zoom_tracks(process, ZOOM_GPU_EVENTS, err);
    AUTO_FREE bool *wanted = must_calloc(tracks->rows.count, sizeof *wanted);
    memset(wanted, true, tracks->rows.count);
    return zoom_merge(process, &(struct zoom_view){ZOOM_GPU_EVENTS, wanted, from_ns, to_ns}, merger, err);
}

/* Each slice of a stream must hold just the kernels that start in it, and together all that touch the view.
 */
static void check_stream(const struct kernel *kernels, uint32_t stream, const slice_list *row, uint32_t level,
                         int64_t from_ns, int64_t to_ns) {
    const struct kernel *kernel = kernels, *end = kernels + MANY_KERNELS;
    LIST_EACH (slice, row) {
        if (!zoom_touches(slice->start_ns, slice->start_ns + slice->duration_ns, from_ns, to_ns))
            continue;
        int64_t count = 0, busy_ns = 0;
        for (; kernel < end && count < slice->count; kernel++) {
            if (kernel->stream != stream)
                continue;
            if (kernel->start_ns < slice->start_ns) {
                assert_false(zoom_touches(kernel->start_ns, kernel->end_ns, from_ns, to_ns));
                continue;
            }
            count++;
            busy_ns += kernel->end_ns - kernel->start_ns;
            if (kernel->start_ns >> level != slice->start_ns >> level ||
                (slice->count > 1 && (kernel->end_ns - kernel->start_ns) >> level))
                fail_msg("kernel %td is in the wrong slice of level %u", kernel - kernels, level);
        }
        assert_int_equal(busy_ns, slice->busy_ns);
        assert_int_equal(kernel[-1].end_ns, slice->start_ns + slice->duration_ns);
        assert_int_equal(kernels[slice->event].end_ns - kernels[slice->event].start_ns, slice->longest_ns);
    }
    for (; kernel < end && kernel->start_ns < to_ns; kernel++)
        if (kernel->stream == stream && zoom_touches(kernel->start_ns, kernel->end_ns, from_ns, to_ns))
            fail_msg("kernel %td is missing at level %u", kernel - kernels, level);
}

static void check_busy(struct capture *capture, struct zoom *zoom, const struct kernel *kernels) {
    int64_t found_ns[100], expected_ns[100] = {0}, reached_ns = 0, missed_ns = 0;
    int64_t column_ns = (kernels[MANY_KERNELS - 1].end_ns + MS) / 99;
    assert_int_equal(zoom_gpu_busy(zoom, 0, 0, column_ns, 100, found_ns, &capture->err), 0);
    for (const struct kernel *kernel = kernels; kernel < kernels + MANY_KERNELS; kernel++)
        for (reached_ns = MAX(reached_ns, kernel->start_ns); reached_ns < kernel->end_ns;) {
            int64_t column = reached_ns / column_ns, until_ns = MIN(kernel->end_ns, (column + 1) * column_ns);
            expected_ns[column] += until_ns - reached_ns;
            reached_ns = until_ns;
        }
    for (size_t i = 0; i < 100; i++) {
        missed_ns += expected_ns[i] - found_ns[i];
        assert_true(llabs(missed_ns) <= column_ns / 8);
    }
    assert_int_equal(missed_ns, 0);
}

static void views_of_many_parts_hold_each_kernel_once(void **state) {
    struct capture *capture = *state;
    AUTO_FREE struct kernel *kernels = add_kernels(capture, MANY_KERNELS);
    struct profile *profile = profile_open(capture->path, &capture->err);
    assert_true(profile->manifest.processes.items->tables[TABLE_GPU_EVENTS].parts > 2);
    struct zoom *zoom = zoom_open(profile);
    struct zoom_process *process = zoom_process(zoom, 0, &capture->err);
    const page_list *blocks = zoom_blocks(process, ZOOM_GPU_EVENTS, &capture->err);
    const struct tally *tracks = zoom_tracks(process, ZOOM_GPU_EVENTS, &capture->err);
    uint64_t seed = 2;
    for (uint32_t level = 0; level < 34; level++) {
        int64_t edge_ns = blocks->items[seeded_random(&seed, blocks->count)].first_start_ns;
        int64_t from_ns = edge_ns - (int64_t)seeded_random(&seed, UINT64_C(512) << level),
                to_ns = from_ns + (INT64_C(512) << level);
        AUTO(slice_merger_free) struct slice_merger merger = {.level = level};
        assert_int_equal(merge_all(process, from_ns, to_ns, &merger, &capture->err), 0);
        for (size_t i = ALL_GPU_TRACK + 1; i <= STREAMS; i++) {
            bool has_row = i < merger.tracks.count && merger.tracks.items[i].count;
            check_stream(kernels, ((const struct zoom_track_row *)tracks->rows.items)[i].key.numbers[1],
                         has_row ? merger.tracks.items[i].items : &(slice_list){0}, level, from_ns, to_ns);
        }
    }
    check_busy(capture, zoom, kernels);
    zoom_close(zoom);
    profile_close(profile);
}

static void a_small_capture_gets_no_zoom_tables(void **state) {
    struct capture *capture = *state;
    free(add_kernels(capture, 1000));
    for (enum table_id table = FIRST_ZOOM_TABLE; table < TABLE_COUNT; table++)
        assert_false(capture->manifest.processes.items->tables[table].listed);
}

/* Whether it could all be read. */
static bool read_everything(struct profile *profile, struct error *err) {
    struct zoom *zoom = zoom_open(profile);
    struct zoom_process *process = zoom_process(zoom, 0, err);
    bool is_read = process && zoom_names(process, err) && zoom_rare_events(process, ZOOM_GPU_EVENTS, err);
    for (uint32_t level = 0; is_read && level < 60; level += 20) {
        AUTO(slice_merger_free) struct slice_merger merger = {.level = level};
        is_read = merge_all(process, 0, INT64_C(1) << (level + 20), &merger, err) == 0;
    }
    struct zoom_block block;
    const page_list *blocks = is_read ? zoom_blocks(process, ZOOM_GPU_EVENTS, err) : NULL;
    if (blocks && blocks->count)
        is_read = zoom_read_block(process, &blocks->items[blocks->count - 1], &block, err) == 0;
    struct gpu_event_row row;
    int64_t busy_ns[4];
    is_read = is_read &&
              zoom_read_rows(process, ZOOM_GPU_EVENTS, &(int64_t){FEW_KERNELS - 1}, 1, &row, err) == 0 &&
              zoom_gpu_busy(zoom, 0, 0, 1000 * MS, 4, busy_ns, err) == 0;
    zoom_close(zoom);
    return is_read;
}

static void rewrite(struct profile *profile, struct parquet_writer *writer, enum table_id table,
                    const struct row_list *rows) {
    AUTO_FREE const void **pointers = must_calloc(rows->count, sizeof *pointers);
    for (size_t i = 0; i < rows->count; i++)
        pointers[i] = (const char *)rows->items + i * schema[table].row_size;
    AUTO_CLOSE int fd = folder_open(profile->dir_fd, folder_part_path(0, table, 0).text, O_RDWR | O_TRUNC);
    struct error err;
    assert_int_equal(parquet_write(writer, fd, &schema[table], pointers, rows->count, &err), 0);
    profile->manifest.processes.items->tables[table].checksum = UNKNOWN_NUMBER;
}

static void wrong_numbers_in_zoom_tables_are_refused_or_harmless(void **state) {
    static const int64_t extremes[] = {-1, INT32_MAX, INT64_MAX, INT64_MIN, 0, 1};
    struct capture *capture = *state;
    free(add_kernels(capture, FEW_KERNELS));
    struct profile *profile = profile_open(capture->path, &capture->err);
    struct parquet_writer *writer = parquet_writer_open(&capture->err);
    assert_true(read_everything(profile, &capture->err));
    uint64_t seed = 3;
    size_t refused = 0;
    for (enum table_id table = FIRST_ZOOM_TABLE; table < TABLE_COUNT; table++) {
        struct row_list rows = {0};
        size_t size = schema[table].row_size;
        assert_int_equal(cursor_load(profile, 0, table, &rows, &capture->err), 0);
        AUTO_FREE char *sound = memcpy(must_calloc(rows.count, size), rows.items, rows.count * size);
        for (size_t i = 0; i < schema[table].column_count; i++) {
            const struct column *column = &schema[table].columns[i];
            bool is_wide = column->type == COLUMN_INT64 || column->type == COLUMN_UINT64 ||
                           column->type == COLUMN_DOUBLE;
            for (size_t row = 0; row < rows.count; row += 1 + seeded_random(&seed, 3))
                memcpy((char *)rows.items + row * size + column->offset,
                       &extremes[seeded_random(&seed, COUNT_OF(extremes))], is_wide ? 8 : 4);
            rewrite(profile, writer, table, &rows);
            if (!read_everything(profile, &capture->err)) {
                assert_contains(capture->err.message, FIX_DAMAGE);
                refused++;
            }
            memcpy(rows.items, sound, rows.count * size);
        }
        rewrite(profile, writer, table, &rows);
        free(rows.items);
    }
    assert_true(refused > 10);
    parquet_writer_close(writer);
    profile_close(profile);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CAPTURE_TEST(views_of_many_parts_hold_each_kernel_once),
        CAPTURE_TEST(a_small_capture_gets_no_zoom_tables),
        CAPTURE_TEST(wrong_numbers_in_zoom_tables_are_refused_or_harmless),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
