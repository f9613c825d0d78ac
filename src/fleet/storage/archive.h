#pragma once

/* A whole profile as one stream of bytes: a ustar archive of its manifest and its tables' files. */

#include "fleet/storage/digest.h"
#include "store/folder.h"
#include "store/profile.h"

struct archive_file {
    struct folder_path path;
    int64_t offset, size; /* of its header in the stream, and of its content */
};

/* The stream is made as it is read. One profile always gives the same bytes. */
struct archive {
    int dir_fd; /* the profile's, which must outlive it */
    LIST(struct archive_file) files;
    int64_t size;
};

struct archive_limits {
    int64_t files, manifest_bytes;
};

/* It needs closing either way. */
int archive_open(struct archive *archive, const struct profile *profile, struct error *err);
/* The range must lie within the stream. */
int archive_read(const struct archive *archive, int64_t offset, char *bytes, size_t size, struct error *err);
int archive_digest(const struct archive *archive, struct digest *digest_ret, struct error *err);
/* The whole stream, to an empty file. */
int archive_save(const struct archive *archive, int fd, struct error *err);
void archive_close(struct archive *archive);

/* Unpacks anyone's archive into the folder at `path`, and checks every table against the manifest. It leaves
 * nothing after a failure, whose number is EBADMSG if the archive is at fault. */
int archive_unpack(int fd, const char *path, struct archive_limits limits, struct error *err);
/* With the manifest. */
int64_t archive_file_count(const struct manifest *manifest);
