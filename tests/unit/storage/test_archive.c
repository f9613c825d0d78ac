#include "../store/capture.h"
#include "fleet/storage/archive.h"
#include "fuzz_archive.h"

#include <string.h>
#include <sys/mman.h>

struct packed {
    struct profile *profile;
    struct archive archive;
    char *bytes;
};

static struct packed pack(struct capture *capture) {
    capture_kernel(capture, "kernel", 1, 2 * MS);
    assert_int_equal(capture_finish(capture), 0);
    struct error err;
    struct packed packed = {.profile = profile_open(capture->path, &err)};
    assert_int_equal(archive_open(&packed.archive, packed.profile, &err), 0);
    packed.bytes = must_calloc(packed.archive.size, 1);
    assert_int_equal(archive_read(&packed.archive, 0, packed.bytes, packed.archive.size, &err), 0);
    return packed;
}

static void packed_free(struct packed *packed) {
    archive_close(&packed->archive);
    profile_close(packed->profile);
    free(packed->bytes);
}

static void any_range_is_that_of_the_whole_stream(void **state) {
    AUTO(packed_free) struct packed packed = pack(*state);
    unsigned seed = 1;
    for (int round = 0; round < 2000; round++) {
        int64_t offset = rand_r(&seed) % packed.archive.size;
        size_t size = 1 + rand_r(&seed) % (packed.archive.size - offset) % 3000;
        AUTO_FREE char *bytes = must_calloc(size, 1);
        assert_int_equal(archive_read(&packed.archive, offset, bytes, size, &(struct error){0}), 0);
        assert_memory_equal(bytes, packed.bytes + offset, size);
    }
}

static void an_archive_past_a_limit_is_refused(void **state) {
    struct capture *capture = *state;
    AUTO(packed_free) struct packed packed = pack(capture);
    AUTO_CLOSE int fd = memfd_create("archive", 0);
    struct error err;
    assert_int_equal(archive_save(&packed.archive, fd, &err), 0);
    int64_t files = (int64_t)packed.archive.files.count, manifest_bytes = packed.archive.files.items[0].size;
    AUTO_FREE char *path = must_format("%s/XXXXXX", capture->folder);
    assert_non_null(mkdtemp(path));
    assert_int_equal(archive_unpack(fd, path, (struct archive_limits){files - 1, manifest_bytes}, &err), -1);
    assert_contains(err.message, " files");
    assert_int_equal(archive_unpack(fd, path, (struct archive_limits){files, manifest_bytes - 1}, &err), -1);
    assert_contains(err.message, "its manifest is over");
    assert_int_equal(archive_unpack(fd, path, (struct archive_limits){files, manifest_bytes}, &err), 0);
}

static void damaged_archives_are_refused_or_open(void **state) {
    static const char likely[] = "./=-0179 \"{}\0\xff";
    AUTO(packed_free) struct packed packed = pack(*state);
    unsigned seed = 2;
    for (int round = 0; round < 300; round++) {
        size_t size = packed.archive.size;
        AUTO_FREE uint8_t *bytes = memcpy(must_calloc(size, 1), packed.bytes, size);
        const struct archive_file *file =
            &packed.archive.files.items[rand_r(&seed) % packed.archive.files.count];
        for (int change = rand_r(&seed) % 3; change >= 0; change--)
            bytes[round % 2 ? file->offset + rand_r(&seed) % 160 : (int64_t)(rand_r(&seed) % size)] =
                likely[rand_r(&seed) % sizeof likely];
        LLVMFuzzerTestOneInput(bytes, round % 8 ? size : rand_r(&seed) % size);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CAPTURE_TEST(any_range_is_that_of_the_whole_stream),
        CAPTURE_TEST(an_archive_past_a_limit_is_refused),
        CAPTURE_TEST(damaged_archives_are_refused_or_open),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
