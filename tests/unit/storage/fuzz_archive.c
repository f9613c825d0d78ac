#include "fuzz_archive.h"

#include "../store/fuzz_output.h"
#include "base/cleanup.h"
#include "base/file.h"
#include "fleet/storage/archive.h"
#include "fleet/storage/s3_client.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#define BLOCK_BYTES 512
#define CHECKSUM_AT 148
#define MAGIC_AT 257

static void mend_checksums(char *bytes, size_t size) {
    for (char *block = bytes; block + BLOCK_BYTES <= bytes + size; block += BLOCK_BYTES) {
        if (memcmp(block + MAGIC_AT, "ustar", 5) != 0)
            continue;
        memset(block + CHECKSUM_AT, ' ', 8);
        unsigned sum = 0;
        for (size_t i = 0; i < BLOCK_BYTES; i++)
            sum += (unsigned char)block[i];
        memcpy(block + CHECKSUM_AT, folder_path("%07o", sum).text, 8);
    }
}

static void read_as_listing(const char *text) {
    for (char *key; (key = s3_next_element(&text, "Key")); free(key))
        if (strchr(key, '<'))
            abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char outer[] = P_tmpdir "/gputap-fuzz-XXXXXX";
    AUTO_FREE char *bytes = memcpy(must_calloc(size + 1, 1), data, size);
    read_as_listing(bytes);
    mend_checksums(bytes, size);
    AUTO_CLOSE int fd = memfd_create("archive", 0), outer_fd = open(mkdtemp(outer), O_RDONLY | O_DIRECTORY);
    AUTO_FREE char *path = must_format("%s/profile", outer);
    if (file_write(fd, bytes, size) < 0 || mkdir(path, 0700) < 0)
        abort();
    struct error err;
    if (archive_unpack(fd, path, (struct archive_limits){64, 1 << 16}, &err) == 0) {
        struct profile *profile = profile_open(path, &err);
        if (!profile)
            abort();
        profile_close(profile);
        folder_remove(outer_fd, "profile");
    } else {
        fuzz_check_output(err.message, false);
        if (err.number != EBADMSG || rmdir(path) < 0)
            abort();
    }
    if (rmdir(outer) < 0)
        abort();
    return 0;
}
