#include "store/segments.h"

#include "base/cleanup.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

static struct folder_path segment_path(const struct segments *segments, uint64_t row) {
    return folder_path(SPOOL_FOLDER "/%zu/%s.%" PRIu64, segments->process, schema[segments->table].name,
                       row / SEGMENT_ROWS);
}

struct folder_path segments_texts_path(size_t process, enum table_id table) {
    return folder_path(SPOOL_FOLDER "/%zu/%s", process, schema[table].name);
}

/* The number in a segment's file name, or -1 for any other name. */
static int64_t segment_number(const char *file, const char *table) {
    size_t length = strlen(table);
    if (strncmp(file, table, length) != 0 || file[length] != '.')
        return -1;
    const char *digits = file + length + 1;
    size_t count = strspn(digits, "0123456789");
    return count >= 1 && count <= 7 && !digits[count] ? strtol(digits, NULL, 10) : -1;
}

int segments_find(struct segments *segments, bool *damaged_ret, struct error *err) {
    const struct table *table = &schema[segments->table];
    segments->first_row = segments->end_row = 0;
    struct folder_path folder = folder_path(SPOOL_FOLDER "/%zu", segments->process);
    int fd = folder_open(segments->dir_fd, folder.text, O_RDONLY | O_DIRECTORY);
    AUTO_CLOSEDIR DIR *dir = fd < 0 ? NULL : fdopendir(fd);
    if (!dir)
        return errno == ENOENT ? 0 : folder_error(err, folder.text);
    int64_t first = INT64_MAX, last = -1;
    for (const struct dirent *entry; (entry = readdir(dir));) {
        int64_t number = segment_number(entry->d_name, table->name);
        if (number >= 0) {
            first = MIN(first, number);
            last = MAX(last, number);
        }
    }
    if (last < 0)
        return 0;
    segments->first_row = segments->end_row = first * SEGMENT_ROWS;
    for (int64_t number = first; number <= last; number++) {
        struct folder_path path = segment_path(segments, segments->end_row);
        int64_t size = folder_file_size(segments->dir_fd, path.text);
        if (size < 0 && errno != ENOENT)
            return folder_error(err, path.text);
        uint64_t rows = size < 0 ? 0 : MIN(size / table->row_size, SEGMENT_ROWS);
        segments->end_row += rows;
        if (rows < SEGMENT_ROWS) {
            *damaged_ret |= number < last;
            break;
        }
    }
    return 0;
}

int segments_append(struct segments *segments, const void *rows, size_t count) {
    size_t row_size = schema[segments->table].row_size;
    for (size_t done = 0; done < count;) {
        size_t step = MIN(count - done, SEGMENT_ROWS - segments->end_row % SEGMENT_ROWS);
        if (folder_write(segments->dir_fd, segment_path(segments, segments->end_row).text, O_APPEND,
                         (const char *)rows + done * row_size, step * row_size) < 0)
            return -1;
        segments->end_row += step;
        done += step;
    }
    return 0;
}

int segments_overwrite(const struct segments *segments, uint64_t first_row, const void *rows, size_t count) {
    size_t row_size = schema[segments->table].row_size;
    for (size_t done = 0; done < count;) {
        size_t place = (first_row + done) % SEGMENT_ROWS, step = MIN(count - done, SEGMENT_ROWS - place);
        AUTO_CLOSE int fd =
            folder_open(segments->dir_fd, segment_path(segments, first_row + done).text, O_WRONLY);
        if (fd < 0)
            return -1;
        errno = ENOSPC; /* what a short write means */
        if (pwrite(fd, (const char *)rows + done * row_size, step * row_size, (off_t)(place * row_size)) !=
            (ssize_t)(step * row_size))
            return -1;
        done += step;
    }
    return 0;
}

/* From the back, so that the files never have a hole. */
int segments_truncate(struct segments *segments, uint64_t end_row) {
    while (segments->end_row > end_row) {
        uint64_t file_start = (segments->end_row - 1) / SEGMENT_ROWS * SEGMENT_ROWS;
        struct folder_path path = segment_path(segments, file_start);
        if (file_start >= end_row) {
            folder_remove(segments->dir_fd, path.text);
        } else {
            AUTO_CLOSE int fd = folder_open(segments->dir_fd, path.text, O_WRONLY);
            if (fd < 0 ||
                ftruncate(fd, (off_t)((end_row - file_start) * schema[segments->table].row_size)) < 0)
                return -1;
        }
        segments->end_row = MAX(file_start, end_row);
    }
    return 0;
}

int segments_read(const struct segments *segments, uint64_t first_row, size_t count, void *rows,
                  struct error *err) {
    size_t row_size = schema[segments->table].row_size;
    struct folder_path path = segment_path(segments, first_row);
    AUTO_CLOSE int fd = folder_open(segments->dir_fd, path.text, O_RDONLY);
    ssize_t got =
        fd < 0 ? -1 : pread(fd, rows, count * row_size, (off_t)(first_row % SEGMENT_ROWS * row_size));
    if (got < 0)
        return folder_error(err, path.text);
    if ((size_t)got < count * row_size)
        return error_set(err, "%s shrank while it was read; try again", path.text);
    return 0;
}

void segments_remove_before(struct segments *segments, uint64_t row) {
    while (segments->first_row < segments->end_row) {
        uint64_t file_end = MIN(segments->first_row + SEGMENT_ROWS, segments->end_row);
        if (file_end > row)
            return;
        folder_remove(segments->dir_fd, segment_path(segments, segments->first_row).text);
        segments->first_row = file_end;
    }
}
