#include "base/file.h"
#include "capture.h"
#include "fuzz_spool.h"
#include "store/folder.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#define EVENTS "gpu_events/process=0/part-00000.parquet"
#define KERNELS "kernel_summary/process=0/part-00000.parquet"

static void add_a_row_of_each(struct capture *capture) {
    capture_call(capture, "launch",
                 (struct api_call_row){.start_ns = 1, .end_ns = 2, .correlation_id = 1, .tid = MAIN_TID});
    capture_kernel(capture, "void a::b<c, float>(int)", 1, 2 * MS);
    capture_event(capture, "nccl",
                  (struct gpu_event_row){.start_ns = 4 * MS, .end_ns = 5 * MS, .correlation_id = 1});
    uint32_t stack =
        capture_frame(capture, capture_frame(capture, 0, "f", "a.py", 2), "g", "/site-packages/b.py", 3);
    capture_samples(capture, MAIN_TID, stack, 1, 5, true);
    spool_add_thread(capture->stream, &(struct thread_row){.tid = MAIN_TID, .name = 1});
}

/* Finishes a small profile, and opens its folder. */
static int open_profile(struct capture *capture) {
    add_a_row_of_each(capture);
    assert_int_equal(capture_finish(capture), 0);
    return open(capture->path, O_RDONLY | O_DIRECTORY);
}

static void what_is_no_profile_is_refused(void **state) {
    struct capture *capture = *state;
    AUTO_FREE char *missing = must_format("%s/missing", capture->folder);
    assert_contains(capture_refusal(capture, missing), strerror(ENOENT));
    assert_contains(capture_refusal(capture, capture->folder),
                    "a profile is a folder that holds manifest.json");
}

static void a_bad_manifest_is_refused_with_its_cause(void **state) {
    static const char *const cases[][2] = {
        {"{\"kind\": \"gputap pro", "damaged at line 1"},
        {"{\"name\": \"a web app\"}", "another program's"},
        {"{\"kind\": \"gputap profile\", \"format\": 2}", "install a newer gputap"},
        {"{\"kind\": \"gputap profile\", \"format\": 1, \"state\": \"complete\", \"processes\": [{\"pid\": "
         "\"x\"}]}",
         "\"pid\" has a wrong value"},
        {"{\"kind\": \"gputap profile\", \"format\": 1, \"state\": \"recording\", \"spool_format\": 0}",
         "another gputap release"},
    };
    struct capture *capture = *state;
    AUTO_CLOSE int dir_fd = open_profile(capture);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_int_equal(folder_write(dir_fd, "manifest.json", O_TRUNC, cases[i][0], strlen(cases[i][0])), 0);
        assert_contains(capture_refusal(capture, capture->path), cases[i][1]);
    }
}

static void a_short_or_missing_part_is_refused(void **state) {
    struct capture *capture = *state;
    AUTO_CLOSE int dir_fd = open_profile(capture);
    assert_int_equal(folder_write(dir_fd, EVENTS, O_TRUNC, "PAR1", 4), 0);
    assert_contains(capture_refusal(capture, capture->path),
                    "gpu_events/process=0 is damaged: it holds 4 bytes");
    folder_remove(dir_fd, EVENTS);
    assert_contains(capture_refusal(capture, capture->path), "cannot read " EVENTS);
}

static void an_overwritten_summary_is_refused(void **state) {
    struct capture *capture = *state;
    AUTO_CLOSE int dir_fd = open_profile(capture);
    size_t size = folder_file_size(dir_fd, KERNELS);
    AUTO_FREE char *zeros = must_calloc(size, 1);
    assert_int_equal(folder_write(dir_fd, KERNELS, O_TRUNC, zeros, size), 0);
    assert_contains(capture_refusal(capture, capture->path), "its bytes have changed");

    AUTO_FREE char *path = must_format("%s/manifest.json", capture->path);
    json_auto_t *manifest = json_load_file(path, 0, NULL);
    json_object_del(json_at(manifest, "processes/0/tables/kernel_summary"), "checksum");
    assert_int_equal(json_dump_file(manifest, path, 0), 0);
    assert_contains(capture_refusal(capture, capture->path), KERNELS " is damaged");
}

static void links_and_pipes_are_not_opened(void **state) {
    struct capture *capture = *state;
    AUTO_CLOSE int dir_fd = open_profile(capture);
    assert_int_equal(renameat(dir_fd, "kernel_summary", dir_fd, "../outside"), 0);
    assert_int_equal(symlinkat("../outside", dir_fd, "kernel_summary"), 0);
    assert_contains(capture_refusal(capture, capture->path), "reads nothing outside a profile");
    folder_remove(dir_fd, "manifest.json");
    assert_int_equal(mkfifoat(dir_fd, "manifest.json", 0600), 0);
    assert_contains(capture_refusal(capture, capture->path), "manifest.json is a link or a special file");
}

static void unknown_keys_are_ignored_and_unlisted_summaries_derived(void **state) {
    struct capture *capture = *state;
    AUTO_CLOSE int dir_fd = open_profile(capture);
    AUTO_FREE char *before = must_strdup(capture_text(capture, (struct report_options){.json = true}));
    AUTO_FREE char *path = must_format("%s/manifest.json", capture->path);
    json_auto_t *manifest = json_load_file(path, 0, NULL);
    json_t *tables = json_at(manifest, "processes/0/tables");
    json_object_set(tables, "a_later_table", json_object_get(tables, "kernel_summary"));
    json_object_del(tables, "kernel_summary");
    folder_remove(dir_fd, "kernel_summary");
    assert_int_equal(json_dump_file(manifest, path, 0), 0);
    assert_string_equal(capture_text(capture, (struct report_options){.json = true}), before);
}

static void append_file(FILE *input, const struct capture *capture, const char *name) {
    AUTO_FREE char *path = must_format("%s.partial/%s", capture->path, name);
    size_t size;
    AUTO_FREE char *bytes = file_read(AT_FDCWD, path, 1 << 20, &size);
    assert_non_null(bytes);
    fwrite(bytes, 1, size, input);
    fputs(FUZZ_SEPARATOR, input);
}

static void a_spool_with_random_damage_is_reported_or_refused(void **state) {
    static const char *const files[] = {"manifest.json",
                                        "spool/0/names",
                                        "spool/0/threads.0",
                                        "spool/0/python_stacks.0",
                                        "spool/0/python_samples.0",
                                        "spool/0/api_calls.0",
                                        "spool/0/gpu_events.0"};
    struct capture *capture = *state;
    add_a_row_of_each(capture);
    assert_int_equal(spool_flush(capture->stream, &capture->err), 0);
    assert_int_equal(spool_save_manifest(capture->spool, &capture->manifest, &capture->err), 0);
    AUTO_FREE char *whole = NULL;
    size_t size;
    FILE *input = open_memstream(&whole, &size);
    for (size_t i = 0; i < COUNT_OF(files); i++)
        append_file(input, capture, files[i]);
    fclose(input);

    size_t manifest_size = strstr(whole, FUZZ_SEPARATOR) - whole;
    AUTO_FREE uint8_t *damaged = must_calloc(size, 1);
    uint64_t seed = 5;
    for (int round = 0; round < 300; round++) {
        size_t spared = round % 4 ? manifest_size : 0;
        memcpy(damaged, whole, size);
        for (uint64_t left = 1 + seeded_random(&seed, spared ? 40 : 3); left > 0; left--)
            damaged[spared + seeded_random(&seed, size - spared)] = seeded_random(&seed, 256);
        assert_int_equal(LLVMFuzzerTestOneInput(damaged, size), 0);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CAPTURE_TEST(what_is_no_profile_is_refused),
        CAPTURE_TEST(a_bad_manifest_is_refused_with_its_cause),
        CAPTURE_TEST(a_short_or_missing_part_is_refused),
        CAPTURE_TEST(an_overwritten_summary_is_refused),
        CAPTURE_TEST(links_and_pipes_are_not_opened),
        CAPTURE_TEST(unknown_keys_are_ignored_and_unlisted_summaries_derived),
        CAPTURE_TEST(a_spool_with_random_damage_is_reported_or_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
