#include "export/arguments.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "base/text.h"
#include "store/cursor.h"

#include <fcntl.h>
#include <string.h>

/* The index holds one at each id. */
struct extent {
    int64_t start, end;
};

static FILE *open_temporary(const char *folder) {
    int fd = file_open_temporary(folder);
    return fd < 0 ? NULL : fdopen(fd, "w");
}

static int fill(struct arguments *arguments, const char *folder, struct cursor *cursor,
                const struct name_row *row, argument_encoder *encode, void *context) {
    if (!(arguments->index = open_temporary(folder)) || !(arguments->forms = open_temporary(folder)))
        return -1;
    struct extent extent = {0};
    for (int64_t next_id = 0; row && !ferror(arguments->forms); row = cursor_next(cursor)) {
        AUTO_FREE char *text = text_valid_utf8(row->text);
        encode(context, text, arguments->forms);
        extent = (struct extent){extent.end, ftello(arguments->forms)};
        if (row->id != next_id && fseeko(arguments->index, (off_t)(row->id * sizeof extent), SEEK_SET) < 0)
            return -1;
        fwrite(&extent, sizeof extent, 1, arguments->index);
        next_id = (int64_t)row->id + 1;
    }
    fflush(arguments->index);
    fflush(arguments->forms);
    return ferror(arguments->index) || ferror(arguments->forms) ? -1 : 0;
}

int arguments_load(struct arguments *arguments, const struct export_job *job, size_t process,
                   argument_encoder *encode, void *context, struct error *err) {
    struct cursor *cursor = cursor_open(job->profile, process, TABLE_ARGS, CURSOR_ANY_ORDER);
    const struct name_row *first = cursor_next(cursor);
    const char *folder = first ? job->scratch(err) : NULL;
    int status = first && !folder ? -1 : 0;
    if (folder && fill(arguments, folder, cursor, first, encode, context) < 0)
        status = error_set(err, "cannot write to %s: %s; set TMPDIR to a folder with more room", folder,
                           strerror(errno));
    return cursor_close(cursor, err) | status;
}

const char *arguments_get(struct arguments *arguments, uint32_t id, size_t *size_ret) {
    struct extent extent = {0};
    if (id && arguments->index)
        arguments->failed |=
            pread(fileno(arguments->index), &extent, sizeof extent, (off_t)(id * sizeof extent)) < 0;
    size_t size = *size_ret = extent.end - extent.start;
    if (!size)
        return "";
    if (size > arguments->held_capacity)
        arguments->held = must_resize(arguments->held, arguments->held_capacity = size, 1);
    arguments->failed |=
        pread(fileno(arguments->forms), arguments->held, size, extent.start) != (ssize_t)size;
    return arguments->held;
}

void arguments_free(struct arguments *arguments) {
    cleanup_fclose(&arguments->index);
    cleanup_fclose(&arguments->forms);
    free(arguments->held);
}
