#include "import/unpack.h"

#include "base/isal.h"
#include "base/memory.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <zstd.h>
#include <zstd_errors.h>

static void advance(struct unpack_buffers *buffers, size_t read, size_t written) {
    buffers->in += read;
    buffers->in_size -= read;
    buffers->out += written;
    buffers->out_size -= written;
}

static struct {
    __typeof__(isal_inflate_init) *init;
    __typeof__(isal_inflate) *inflate;
} isal;

static void *gzip_start(struct error *err) {
    isal.init = ISAL_FUNCTION(isal_inflate_init);
    isal.inflate = ISAL_FUNCTION(isal_inflate);
    if (!isal.init || !isal.inflate) {
        error_set(err, "it is gzip, which needs " ISAL_NEEDED ", or unpack the file");
        return NULL;
    }
    struct inflate_state *state = must_calloc(1, sizeof *state);
    isal.init(state);
    state->crc_flag = ISAL_GZIP;
    return state;
}

static bool gzip_is_whole(const void *state) {
    return ((const struct inflate_state *)state)->block_state == ISAL_BLOCK_FINISH;
}

static const char *gzip_step(void *context, struct unpack_buffers *buffers) {
    struct inflate_state *state = context;
    /* Members may follow one another, and a tape's or a disk's zeros may follow the last. */
    if (gzip_is_whole(state)) {
        while (buffers->in_size && !*buffers->in)
            advance(buffers, 1, 0);
        if (!buffers->in_size)
            return NULL;
        isal.init(state);
        state->crc_flag = ISAL_GZIP;
    }
    state->next_in = (uint8_t *)buffers->in;
    state->avail_in = MIN(buffers->in_size, INT32_MAX);
    state->next_out = (uint8_t *)buffers->out;
    state->avail_out = MIN(buffers->out_size, INT32_MAX);
    int status = isal.inflate(state);
    advance(buffers, (const char *)state->next_in - buffers->in, (char *)state->next_out - buffers->out);
    if (status == ISAL_INCORRECT_CHECKSUM)
        return "its checksum is wrong, so names and numbers before that place may be too";
    return status < 0 || status == ISAL_NEED_DICT ? "it cannot be decoded further" : NULL;
}

struct zstd_state {
    ZSTD_DCtx *decoder;
    bool whole;
};

static void *zstd_start(struct error *err) {
    (void)err;
    struct zstd_state *state = must_calloc(1, sizeof *state);
    state->decoder = ZSTD_createDCtx();
    return state;
}

static const char *zstd_step(void *context, struct unpack_buffers *buffers) {
    struct zstd_state *state = context;
    ZSTD_inBuffer in = {buffers->in, buffers->in_size, 0};
    ZSTD_outBuffer out = {buffers->out, buffers->out_size, 0};
    size_t status = ZSTD_decompressStream(state->decoder, &out, &in);
    advance(buffers, in.pos, out.pos);
    if (in.pos || out.pos)
        state->whole = status == 0;
    if (ZSTD_getErrorCode(status) == ZSTD_error_frameParameter_windowTooLarge)
        return "it needs a window of more than 128 MiB; unpack it with `zstd -d --long=31`";
    if (ZSTD_getErrorCode(status) == ZSTD_error_checksum_wrong)
        return "its checksum is wrong, so names and numbers before that place may be too";
    return ZSTD_isError(status) ? "it cannot be decoded further" : NULL;
}

static bool zstd_is_whole(const void *state) {
    return ((const struct zstd_state *)state)->whole;
}

static void zstd_end(void *state) {
    ZSTD_freeDCtx(((struct zstd_state *)state)->decoder);
    free(state);
}

static const struct unpacker unpackers[] = {
    {"gzip", "\x1f\x8b", gzip_start, gzip_step, gzip_is_whole, free},
    {"zstd", "\x28\xb5\x2f\xfd", zstd_start, zstd_step, zstd_is_whole, zstd_end},
    /* pzstd begins with a skippable frame. */
    {"zstd", "\x50\x2a\x4d\x18", zstd_start, zstd_step, zstd_is_whole, zstd_end},
};

const struct unpacker *unpacker_find(const char *head, size_t size) {
    for (const struct unpacker *unpacker = unpackers; unpacker < unpackers + COUNT_OF(unpackers); unpacker++)
        if (size >= strlen(unpacker->magic) && memcmp(head, unpacker->magic, strlen(unpacker->magic)) == 0)
            return unpacker;
    return NULL;
}
