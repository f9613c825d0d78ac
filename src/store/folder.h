#pragma once

/* The files in a profile's folder. The folder may be anyone's, so nothing here follows a link. Unless it
 * says otherwise, a function fails with -1 or NULL and errno. */

#include "base/error.h"
#include "base/memory.h"
#include "store/schema.h"

#include <stdio.h>

/* A capture writes to its profile's path with this ending, and drops the ending when it is whole. */
#define UNFINISHED_SUFFIX ".partial"
#define SPOOL_FOLDER "spool"
/* Marks an unfinished folder as an import's, whose rows can be read again. */
#define IMPORT_MARK_FILE "importing"
#define FIX_DAMAGE "copy the whole profile again, or record a new one"

/* A path within the folder. */
struct folder_path {
    char text[128];
};

typedef LIST(struct folder_path) folder_names;

struct folder_path folder_path(const char *format, ...) __attribute__((format(printf, 1, 2)));
struct folder_path folder_table_path(size_t process, enum table_id table);
struct folder_path folder_part_path(size_t process, enum table_id table, size_t part);
/* Where a capture of `profile_path` writes while it runs. The caller frees. */
char *folder_unfinished_path(const char *profile_path);

/* Opens a plain file, or a folder with O_DIRECTORY. With O_CREAT it makes the folders on the way. */
int folder_open(int dir_fd, const char *path, int flags);
/* An empty file that has the name only for an instant, and is gone once it is closed. */
int folder_open_nameless(int dir_fd, const char *path);
/* A new folder, with those on the way. */
int folder_make(int dir_fd, const char *path);
/* Appends the names in a folder, but for hidden ones. */
int folder_list(int dir_fd, const char *path, folder_names *names);
int64_t folder_file_size(int dir_fd, const char *path);
/* Of all the files below a path. */
int64_t folder_total_bytes(const char *path);
/* The 32-bit FNV-1a hash of the file. */
int64_t folder_checksum(int dir_fd, const char *path);
/* The whole file, followed by a NUL. The caller frees. */
char *folder_read(int dir_fd, const char *path, size_t limit, size_t *size_ret);
/* `mode` is O_TRUNC or O_APPEND. */
int folder_write(int dir_fd, const char *path, int mode, const void *bytes, size_t size);
/* Makes the folders on the way to `to`. */
int folder_move(int dir_fd, const char *from, const char *to);
int folder_move_between(int from_fd, const char *from, int to_fd, const char *to);
/* Removes a file, or a folder with all that it holds. */
void folder_remove(int dir_fd, const char *path);

/* Words errno as the reason why `path` cannot be read, with the fix. Returns -1. */
int folder_error(struct error *err, const char *path);
