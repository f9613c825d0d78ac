#include "base/clock.h"
#include "capture.h"
#include "store/cursor.h"
#include "store/profile_internal.h"
#include "store/sorter.h"

#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/wait.h>

#define TWO_PARTS_ROWS 300000

/* Out of order by up to a few thousand rows, with many equal times. `bytes` numbers them. */
static void add_numbered_kernels(struct capture *capture, int64_t count) {
    uint64_t seed = 3;
    for (int64_t i = 0; i < count; i++) {
        int64_t start_ns = 1 + i / 4 + (int64_t)seeded_random(&seed, 1000);
        capture_event(capture, "k",
                      (struct gpu_event_row){.start_ns = start_ns, .end_ns = start_ns + 1, .bytes = i});
    }
}

static void assert_each_kernel_once_in_order(struct capture *capture, int64_t count) {
    struct profile *profile = profile_open(capture->path, &capture->err);
    assert_non_null(profile);
    AUTO_FREE bool *seen = must_calloc(count, sizeof *seen);
    struct cursor *cursor = cursor_open(profile, 0, TABLE_GPU_EVENTS, CURSOR_BY_TIME);
    int64_t found = 0, last_ns = 0;
    for (const struct gpu_event_row *row; (row = cursor_next(cursor)); found++) {
        assert_true(row->start_ns >= last_ns && row->bytes < (uint64_t)count && !seen[row->bytes]);
        seen[row->bytes] = true;
        last_ns = row->start_ns;
    }
    assert_int_equal(cursor_close(cursor, &capture->err), 0);
    assert_int_equal(found, count);
    profile_close(profile);
}

static bool exists(const struct capture *capture, const char *name) {
    AUTO_FREE char *path = must_format("%s/%s", capture->folder, name);
    return access(path, F_OK) == 0;
}

static void make_folder(const struct capture *capture, const char *name) {
    AUTO_FREE char *path = must_format("%s/%s", capture->folder, name);
    assert_int_equal(mkdir(path, 0700), 0);
}

/* Records "killed" in a child that is killed when `record` returns, or when `milestone` appears. */
static void record_and_kill(struct capture *capture, void (*record)(struct capture *),
                            const char *milestone) {
    spool_discard(capture->spool);
    capture->spool = NULL;
    pid_t child = fork();
    if (child == 0) {
        capture_restart(capture, "killed");
        record(capture);
        raise(SIGKILL);
    }
    while (waitpid(child, NULL, WNOHANG) == 0) {
        if (milestone && exists(capture, milestone))
            kill(child, SIGKILL);
        clock_sleep_ns(100 * MICROSECOND_NS);
    }
    free(capture->path);
    capture->path = must_format("%s/killed", capture->folder);
}

static void every_field_comes_back(void **state) {
    struct capture *capture = *state;
    struct gpu_event_row row = {
        1,  INT64_MAX, UINT64_MAX,       4,  5,  19, 6, 7, 8, 9, {10, 11, 12}, {13, 14, UINT32_MAX}, 16,
        17, 18,        GPU_EVENT_MEMSET, 20, 21, 22, 23};
    spool_add_gpu_event(capture->stream, &row);
    assert_int_equal(capture_finish(capture), 0);
    struct profile *profile = profile_open(capture->path, &capture->err);
    struct row_list rows = {0};
    assert_int_equal(cursor_load(profile, 0, TABLE_GPU_EVENTS, &rows, &capture->err), 0);
    assert_int_equal(rows.count, 1);
    assert_memory_equal(rows.items, &row, sizeof row);
    free(rows.items);
    profile_close(profile);
}

static bool is_set(const void *flag) {
    return *(const bool *)flag;
}

static void a_stopped_cursor_fails_and_harms_no_later_one(void **state) {
    enum { ROWS = 20000 };
    struct capture *capture = *state;
    add_numbered_kernels(capture, ROWS);
    assert_int_equal(capture_finish(capture), 0);
    struct profile *profile = profile_open(capture->path, &capture->err);
    bool stops = false;
    profile_stop_when(profile, is_set, &stops);
    struct cursor *cursor = cursor_open(profile, 0, TABLE_GPU_EVENTS, CURSOR_BY_TIME);
    size_t count = 0;
    for (; cursor_next(cursor); stops = true)
        count++;
    assert_int_equal(cursor_close(cursor, &capture->err), -1);
    assert_in_range(count, 1, ROWS / 2);
    profile_stop_when(profile, NULL, NULL);
    struct row_list rows = {0};
    assert_int_equal(cursor_load(profile, 0, TABLE_GPU_EVENTS, &rows, &capture->err), 0);
    assert_int_equal(rows.count, ROWS);
    free(rows.items);
    profile_close(profile);
}

static void parts_are_sorted_as_one(void **state) {
    add_numbered_kernels(*state, TWO_PARTS_ROWS);
    assert_int_equal(capture_finish(*state), 0);
    assert_true(exists(*state, "profile/gpu_events/process=0/part-00001.parquet"));
    assert_false(exists(*state, "profile.partial") || exists(*state, "profile/spool"));
    assert_each_kernel_once_in_order(*state, TWO_PARTS_ROWS);
}

static void scattered_rows_are_regrouped_whole(void **state) {
    enum { ROWS = 250 * SORTER_BLOCK_ROWS + 7, TIMES = ROWS / 3 };
    struct capture *capture = *state;
    uint64_t seed = 1;
    for (uint64_t i = 0; i < ROWS; i++)
        spool_add_row(capture->stream, TABLE_FLOWS,
                      &(struct flow_row){.time_ns = (int64_t)seeded_random(&seed, TIMES), .id = i});
    assert_int_equal(spool_close_import(capture->stream, &capture->err), 0);
    struct profile *profile = spool_read_back(capture->spool, &capture->manifest);
    capture->spool = NULL;
    LIST_EACH (block, &profile->places[0].tables[TABLE_FLOWS].spooled.blocks)
        assert_in_range(block->high.time_ns - block->low.time_ns, 0, TIMES / 4);
    struct cursor *cursor = cursor_open(profile, 0, TABLE_FLOWS, CURSOR_BY_TIME);
    struct flow_row last = {.time_ns = -1};
    uint64_t id_sum = 0;
    for (const struct flow_row *row; (row = cursor_next(cursor)); last = *row) {
        assert_true(row->time_ns > last.time_ns || (row->time_ns == last.time_ns && row->id > last.id));
        id_sum += row->id + 1;
    }
    assert_int_equal(id_sum, (uint64_t)ROWS * (ROWS + 1) / 2);
    assert_int_equal(cursor_close(cursor, &capture->err), 0);
    profile_close(profile);
}

static void small_batches_sort_any_order(void **state) {
    enum { ROWS = 10 * SORTER_BLOCK_ROWS + 7 };
    static const uint64_t disorders[] = {1, 3, 3000, 1000000};
    struct capture *capture = *state;
    AUTO_CLOSE int dir_fd = open(capture->folder, O_RDONLY | O_DIRECTORY);
    uint64_t seed = 4;
    for (size_t round = 0; round < 2 * COUNT_OF(disorders); round++) {
        struct segments segments = {.dir_fd = dir_fd, .process = round, .table = TABLE_PYTHON_SAMPLES};
        AUTO_FREE struct python_sample_row *rows = must_calloc(ROWS, sizeof *rows);
        for (uint32_t i = 0; i < ROWS; i++)
            rows[i] = (struct python_sample_row){
                .time_ns = (int64_t)(round % 2 * i + seeded_random(&seed, disorders[round / 2])), .tid = i};
        assert_int_equal(segments_append(&segments, rows, ROWS), 0);
        struct sorter_index index;
        assert_int_equal(sorter_index_build(&index, &segments, &capture->err), 0);
        AUTO(batch_free) struct batch batch = {.capacity = 2 * SORTER_BLOCK_ROWS};
        struct sort_key position = SORT_KEY_FIRST;
        struct python_sample_row last = {.time_ns = -1};
        size_t found = 0;
        for (; sorter_next_batch(&index, &position, &batch, &capture->err) == 0 && batch.count;
             found += batch.count)
            for (size_t i = 0; i < batch.count; i++) {
                const struct python_sample_row *row = batch.rows[i];
                assert_true(row->time_ns > last.time_ns ||
                            (row->time_ns == last.time_ns && row->tid > last.tid));
                last = *row;
            }
        assert_int_equal(found, ROWS);
        free(index.blocks.items);
    }
}

static void any_path_works(void **state) {
    make_folder(*state, "empty");
    static const char *const names[] = {"it's \"a\" *[x]? {y}%20=ü", "slash/", "empty"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        capture_restart(*state, names[i]);
        capture_kernel(*state, "'); DROP TABLE names; --", 1, 2);
        assert_string_equal(
            json_string_value(json_at(capture_json(*state), "processes/0/top_kernels/0/name")),
            "'); DROP TABLE names; --");
    }
}

static void a_path_in_use_is_refused(void **state) {
    struct capture *capture = *state;
    capture_kernel(capture, "k", 1, 2);
    assert_null(spool_create(capture->path, &capture->err));
    assert_contains(capture->err.message, "another gputap is recording");
    assert_int_equal(capture_finish(capture), 0);
    assert_null(spool_create(capture->path, &capture->err));
    assert_contains(capture->err.message, "is not an empty folder");
    assert_reported(capture, "gpu_events/all", "1");
}

static void a_discarded_spool_leaves_nothing(void **state) {
    struct capture *capture = *state;
    capture_kernel(capture, "k", 1, 2);
    assert_int_equal(spool_flush(capture->stream, &capture->err), 0);
    capture_restart(capture, "next");
    assert_false(exists(capture, "profile") || exists(capture, "profile.partial"));
}

static void a_closed_stream_is_still_stored(void **state) {
    struct capture *capture = *state;
    capture_kernel(capture, "k", 1, 3);
    capture_kernel(capture, "k", 0, 3);
    spool_close_stream(capture->stream);
    assert_true(exists(capture, "profile.partial/spool/0/gpu_events.0"));
    spool_close_stream(capture->stream);
    assert_int_equal(spool_flush(capture->stream, &capture->err), 0);
    assert_reported(capture, "", "{'top_kernels':[{'name':'k', 'count':1}], 'gpu_events_dropped':1}");
}

static void only_a_full_disk_is_told_to_free_space(void **state) {
    struct capture *capture = *state;
    make_folder(capture, "profile.partial/spool");
    make_folder(capture, "profile.partial/spool/0");
    make_folder(capture, "profile.partial/spool/0/names");
    capture_kernel(capture, "k", 1, 3);
    assert_int_equal(spool_flush(capture->stream, &capture->err), -1);
    assert_null(strstr(capture->err.message, "free some space"));
}

static void record_nothing(struct capture *capture) {
    (void)capture;
}

static void a_leftover_without_rows_is_used_again(void **state) {
    record_and_kill(*state, record_nothing, NULL);
    assert_true(exists(*state, "killed.partial"));
    capture_restart(*state, "killed");
    assert_reported(*state, "pid", "100");
}

static void record_unsaved(struct capture *capture) {
    capture_kernel(capture, "first", 10, 20);
    capture_kernel(capture, "second", 30, 35);
    spool_flush(capture->stream, &capture->err);
}

static void record_saved(struct capture *capture) {
    spool_save_manifest(capture->spool, &capture->manifest, &capture->err);
    record_unsaved(capture);
}

static void a_killed_capture_opens_and_is_kept(void **state) {
    struct capture *capture = *state;
    record_and_kill(capture, record_saved, NULL);
    assert_null(spool_create(capture->path, &capture->err));
    assert_contains(capture->err.message, "killed.partial is left from a capture that was cut short");
    assert_reported(capture, "",
                    "{'pid':100, 'start_ns':10, 'end_ns':30, 'detach':{'state':null}, "
                    "'gpu_time':{'busy_ns':15}, 'sources':{'kernels':{'events':2}}}");
    assert_contains(json_string_value(json_at(capture->json, "warnings/0")), "cut short");
    AUTO_FREE char *by_profile_path = must_strdup(capture->text);
    free(capture->path);
    capture->path = must_format("%s/killed.partial", capture->folder);
    assert_string_equal(capture_text(capture, (struct report_options){.json = true}), by_profile_path);
}

static void torn_tails_and_an_unsaved_manifest_are_tolerated(void **state) {
    struct capture *capture = *state;
    record_and_kill(capture, record_unsaved, NULL);
    AUTO_FREE char *events = must_format("%s.partial/spool/0/gpu_events.0", capture->path);
    AUTO_FREE char *names = must_format("%s.partial/spool/0/names", capture->path);
    assert_int_equal(truncate(events, 2 * sizeof(struct gpu_event_row) - 1), 0);
    assert_int_equal(truncate(names, sizeof "first" + 3), 0);
    assert_reported(capture, "",
                    "{'pid':null, 'top_kernels':[{'name':'first'}], 'sources':{'kernels':{'state':'on'}}}");
}

static void record_and_finish(struct capture *capture) {
    add_numbered_kernels(capture, TWO_PARTS_ROWS);
    capture_finish(capture);
}

static void a_kill_while_finishing_loses_nothing(void **state) {
    record_and_kill(*state, record_and_finish, "killed.partial/gpu_events");
    assert_each_kernel_once_in_order(*state, TWO_PARTS_ROWS);
}

static void a_failure_between_parts_loses_nothing(void **state) {
    struct capture *capture = *state;
    add_numbered_kernels(capture, TWO_PARTS_ROWS);
    make_folder(capture, "profile.partial/gpu_events");
    make_folder(capture, "profile.partial/gpu_events/process=0");
    make_folder(capture, "profile.partial/gpu_events/process=0/part-00001.parquet");
    /* A lone worker has the summaries before the first part, so that part's spool files are sure to go. */
    cpu_set_t all, one = {0};
    assert_int_equal(sched_getaffinity(0, sizeof all, &all), 0);
    CPU_SET(sched_getcpu(), &one);
    assert_int_equal(sched_setaffinity(0, sizeof one, &one), 0);
    int status = capture_finish(capture);
    assert_int_equal(sched_setaffinity(0, sizeof all, &all), 0);
    assert_int_equal(status, -1);
    assert_contains(capture->err.message, "the capture is kept in");
    assert_false(exists(capture, "profile.partial/spool/0/gpu_events.0"));
    assert_each_kernel_once_in_order(capture, TWO_PARTS_ROWS);
    assert_reported(capture, "top_kernels", "[{'name':'k', 'count':300000}]");
}

/* Mounts 4 MiB at "disk" in the capture's folder, where only this process sees it. The caller unmounts. */
static char *mount_small_disk(struct capture *capture) {
    if (unshare(CLONE_NEWNS) < 0 || mount("none", "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0) {
        print_message("a full disk needs the right to mount; run this test as root\n");
        skip();
    }
    make_folder(capture, "disk");
    char *disk = must_format("%s/disk", capture->folder);
    assert_int_equal(mount("tmpfs", disk, "tmpfs", 0, "size=4m"), 0);
    return disk;
}

/* Recording to the mount point itself, which no rename can replace. */
static void a_full_disk_still_gives_a_profile(void **state) {
    struct capture *capture = *state;
    AUTO_FREE char *disk = mount_small_disk(capture);
    capture_restart(capture, "disk");
    add_numbered_kernels(capture, 100000);
    assert_int_equal(spool_flush(capture->stream, &capture->err), -1);
    assert_int_equal(capture->err.number, ENOSPC);
    assert_contains(capture->err.message, "free some space");
    assert_contains(json_string_value(json_at(capture_json(capture), "warnings/0")), strerror(ENOSPC));
    json_int_t stored = json_integer_value(json_at(capture->json, "processes/0/gpu_events/all"));
    assert_in_range(stored * sizeof(struct gpu_event_row), 11 << 18, 4 << 20);
    assert_int_equal(stored + json_integer_value(json_at(capture->json, "processes/0/gpu_events_dropped")),
                     100000);
    assert_false(exists(capture, "disk/spool"));
    assert_each_kernel_once_in_order(capture, stored);
    assert_int_equal(umount(disk), 0);
}

static void a_disk_with_no_room_to_finish_opens_from_the_spool(void **state) {
    struct capture *capture = *state;
    AUTO_FREE char *disk = mount_small_disk(capture);
    capture_restart(capture, "disk/profile");
    record_saved(capture);
    assert_int_equal(mount("tmpfs", disk, "tmpfs", MS_REMOUNT | MS_RDONLY, NULL), 0);
    assert_int_equal(capture_finish(capture), -1);
    assert_reported(capture, "gpu_time/busy_ns", "15");
    assert_int_equal(umount(disk), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CAPTURE_TEST(every_field_comes_back),
        CAPTURE_TEST(a_stopped_cursor_fails_and_harms_no_later_one),
        CAPTURE_TEST(parts_are_sorted_as_one),
        CAPTURE_TEST(scattered_rows_are_regrouped_whole),
        CAPTURE_TEST(small_batches_sort_any_order),
        CAPTURE_TEST(any_path_works),
        CAPTURE_TEST(a_path_in_use_is_refused),
        CAPTURE_TEST(a_discarded_spool_leaves_nothing),
        CAPTURE_TEST(a_closed_stream_is_still_stored),
        CAPTURE_TEST(only_a_full_disk_is_told_to_free_space),
        CAPTURE_TEST(a_leftover_without_rows_is_used_again),
        CAPTURE_TEST(a_killed_capture_opens_and_is_kept),
        CAPTURE_TEST(torn_tails_and_an_unsaved_manifest_are_tolerated),
        CAPTURE_TEST(a_kill_while_finishing_loses_nothing),
        CAPTURE_TEST(a_failure_between_parts_loses_nothing),
        CAPTURE_TEST(a_full_disk_still_gives_a_profile),
        CAPTURE_TEST(a_disk_with_no_room_to_finish_opens_from_the_spool),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
