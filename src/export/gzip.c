#include "export/gzip.h"

#include "base/isal.h"
#include "base/memory.h"

#include <stdlib.h>

struct gzip {
    FILE *out;
    __typeof__(isal_deflate) *deflate;
    struct isal_zstream stream;
    uint8_t workspace[ISAL_DEF_LVL1_DEFAULT], packed[65536];
};

static int pump(struct gzip *gzip) {
    struct isal_zstream *stream = &gzip->stream;
    do {
        stream->next_out = gzip->packed;
        stream->avail_out = sizeof gzip->packed;
        if (gzip->deflate(stream) != COMP_OK)
            return -1;
        fwrite(gzip->packed, 1, sizeof gzip->packed - stream->avail_out, gzip->out);
    } while (stream->avail_in || (stream->end_of_stream && stream->internal_state.state != ZSTATE_END));
    return ferror(gzip->out) ? -1 : 0;
}

static ssize_t gzip_write(void *context, const char *bytes, size_t size) {
    struct gzip *gzip = context;
    gzip->stream.next_in = (uint8_t *)bytes;
    gzip->stream.avail_in = size;
    return pump(gzip) < 0 ? 0 : (ssize_t)size;
}

static int gzip_close(void *context) {
    struct gzip *gzip = context;
    gzip->stream.end_of_stream = 1;
    int status = pump(gzip);
    free(gzip);
    return status;
}

FILE *gzip_open(FILE *out, struct error *err) {
    __typeof__(isal_deflate_init) *init = ISAL_FUNCTION(isal_deflate_init);
    if (!init) {
        error_set(err, "writing gzip needs " ISAL_NEEDED);
        return NULL;
    }
    struct gzip *gzip = must_calloc(1, sizeof *gzip);
    gzip->out = out;
    gzip->deflate = ISAL_FUNCTION(isal_deflate);
    init(&gzip->stream);
    gzip->stream.gzip_flag = IGZIP_GZIP;
    gzip->stream.level = 1;
    gzip->stream.level_buf = gzip->workspace;
    gzip->stream.level_buf_size = sizeof gzip->workspace;
    return fopencookie(gzip, "w", (cookie_io_functions_t){.write = gzip_write, .close = gzip_close});
}
