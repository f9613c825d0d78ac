#include "store/spool_internal.h"

#include "base/cleanup.h"

#include <string.h>
#include <sys/param.h>

/* In place, since the disk may have no room for a copy. */
int spool_filter(struct spool_stream *stream, enum table_id table, row_filter *keep, void *context,
                 struct error *err) {
    if (spool_flush(stream, err) < 0)
        return -1;
    struct table_buffer *buffer = &stream->buffers[table];
    struct segments *segments = &buffer->written.segments;
    size_t row_size = schema[table].row_size;
    AUTO_FREE char *rows = must_resize(NULL, SORTER_BLOCK_ROWS, row_size);
    uint64_t all = segments->end_row, kept = 0;
    for (uint64_t first = 0; first < all; first += SORTER_BLOCK_ROWS) {
        size_t count = MIN(SORTER_BLOCK_ROWS, all - first), left = 0;
        if (segments_read(segments, first, count, rows, err) < 0)
            return -1;
        for (char *row = rows; row < rows + count * row_size; row += row_size)
            if (keep(context, row))
                memmove(rows + left++ * row_size, row, row_size);
        if (segments_overwrite(segments, kept, rows, left) < 0)
            return spool_write_error(stream->spool, errno, err);
        kept += left;
    }
    buffer->offered -= (int64_t)(all - kept);
    return segments_truncate(segments, kept) < 0 ? spool_write_error(stream->spool, errno, err) : 0;
}
