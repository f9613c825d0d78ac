#include "import/input.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/units.h"
#include "import/unpack.h"

#include <fcntl.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>

/* A trace that was saved as gzip is often packed once more on its way. */
#define MAX_PACKINGS 2
#define COPY_BYTES (1 << 20)

/* The file's own bytes, or those that the layer below unpacks to. */
struct layer {
    const struct unpacker *unpacker; /* NULL for the file */
    void *state;
    bool ended;
    int64_t made_bytes;
    /* Read ahead: at first the head, and later what the layer above has yet to unpack. */
    char ahead[INPUT_HEAD_BYTES + 1];
    size_t ahead_at, ahead_size;
};

struct input {
    struct input_options options;
    int fd, copy_fd;
    struct stat status;
    struct layer layers[MAX_PACKINGS + 1], *top;
    char *damage;
};

static ssize_t read_file(struct input *input, char *buffer, size_t size, struct error *err) {
    ssize_t got;
    while ((got = read(input->fd, buffer, size)) < 0)
        if (errno != EINTR)
            return error_set(err, "%s; copy it to a sound disk", strerror(errno));
    input->layers[0].ended = !got;
    if (input->options.progress)
        input->options.progress(input->options.context, input->layers[0].made_bytes + got);
    return got;
}

static int read_ahead(struct input *input, struct layer *layer, struct error *err);

static void end_with_damage(struct input *input, struct layer *layer, const char *fault) {
    const struct layer *below = layer - 1;
    struct units_text place = units_count(below->made_bytes - (int64_t)(below->ahead_size - below->ahead_at));
    layer->ended = true;
    if (input->damage)
        return;
    if (fault)
        input->damage =
            must_format("its %s data is damaged near byte %s: %s", layer->unpacker->name, place.text, fault);
    else
        input->damage =
            must_format("its %s data is truncated at byte %s; copy it again, or let its writer finish",
                        layer->unpacker->name, place.text);
}

static ssize_t unpack(struct input *input, struct layer *layer, char *buffer, size_t size,
                      struct error *err) {
    struct layer *below = layer - 1;
    if (below->ahead_at == below->ahead_size && read_ahead(input, below, err) < 0)
        return -1;
    size_t packed = below->ahead_size - below->ahead_at;
    struct unpack_buffers buffers = {below->ahead + below->ahead_at, packed, buffer, size};
    const char *fault = layer->unpacker->step(layer->state, &buffers);
    below->ahead_at += packed - buffers.in_size;
    size_t made = size - buffers.out_size;
    if (fault || (!made && packed == buffers.in_size)) {
        layer->ended = true;
        if (fault || !layer->unpacker->is_whole(layer->state))
            end_with_damage(input, layer, fault);
    }
    if (layer->made_bytes > EXPANSION_ALLOWANCE_BYTES + MAX_EXPANSION * input->layers[0].made_bytes)
        return error_set(
            err,
            "it unpacks to more than %d times its size, which is the limit; if it is a real trace, "
            "unpack it first",
            MAX_EXPANSION);
    return (ssize_t)made;
}

static ssize_t fill(struct input *input, struct layer *layer, char *buffer, size_t size, struct error *err) {
    size_t done = 0;
    while (done < size && !layer->ended) {
        ssize_t got = layer->unpacker ? unpack(input, layer, buffer + done, size - done, err)
                                      : read_file(input, buffer + done, size - done, err);
        if (got < 0)
            return -1;
        done += got;
        layer->made_bytes += got;
    }
    return (ssize_t)done;
}

static int read_ahead(struct input *input, struct layer *layer, struct error *err) {
    ssize_t got = fill(input, layer, layer->ahead, INPUT_HEAD_BYTES, err);
    layer->ahead_at = 0;
    layer->ahead_size = MAX(got, 0);
    layer->ahead[layer->ahead_size] = '\0';
    return got < 0 ? -1 : 0;
}

static int find_layers(struct input *input, struct error *err) {
    for (;;) {
        if (read_ahead(input, input->top, err) < 0)
            return -1;
        const struct unpacker *unpacker = unpacker_find(input->top->ahead, input->top->ahead_size);
        if (!unpacker)
            return 0;
        if (input->top == &input->layers[MAX_PACKINGS])
            return error_set(err,
                             "it is compressed more than %d times over, which is the limit; unpack it first",
                             MAX_PACKINGS);
        void *state = unpacker->start(err);
        if (!state)
            return -1;
        input->top++;
        input->top->unpacker = unpacker;
        input->top->state = state;
    }
}

struct input *input_open(const char *path, const struct input_options *options, struct error *err) {
    struct input *input = must_calloc(1, sizeof *input);
    input->options = *options;
    input->top = input->layers;
    input->copy_fd = -1;
    input->fd = open(path, O_RDONLY | O_CLOEXEC);
    if (input->fd < 0 || fstat(input->fd, &input->status) < 0)
        error_set(err, "%s; name a trace or a profile that you may read", strerror(errno));
    else if (find_layers(input, err) == 0)
        return input;
    input_close(input);
    return NULL;
}

const char *input_head(const struct input *input, size_t *size_ret) {
    *size_ret = input->top->ahead_size;
    return input->top->ahead;
}

ssize_t input_read(struct input *input, void *buffer, size_t size, struct error *err) {
    struct layer *top = input->top;
    size_t held = MIN(size, top->ahead_size - top->ahead_at);
    memcpy(buffer, top->ahead + top->ahead_at, held);
    top->ahead_at += held;
    ssize_t got = fill(input, top, (char *)buffer + held, size - held, err);
    return got < 0 ? -1 : (ssize_t)held + got;
}

static int cannot_copy(const struct input *input, struct error *err) {
    return error_set(err, "cannot unpack it into %s (%s); set TMPDIR to a folder with more room",
                     input->options.scratch, strerror(errno));
}

int input_as_file(struct input *input, struct error *err) {
    if (!input->top->unpacker && S_ISREG(input->status.st_mode))
        return input->fd;
    input->copy_fd = file_open_temporary(input->options.scratch);
    if (input->copy_fd < 0)
        return cannot_copy(input, err);
    AUTO_FREE char *buffer = must_resize(NULL, COPY_BYTES, 1);
    ssize_t got;
    while ((got = input_read(input, buffer, COPY_BYTES, err)) > 0)
        if (file_write(input->copy_fd, buffer, got) < 0)
            return cannot_copy(input, err);
    return got < 0 ? -1 : input->copy_fd;
}

void input_report_progress(struct input *input, double share_done) {
    if (input->options.progress)
        input->options.progress(input->options.context,
                                (int64_t)(share_done * (double)input->status.st_size));
}

const char *input_damage(const struct input *input) {
    return input->damage;
}

void input_close(struct input *input) {
    if (!input)
        return;
    for (struct layer *layer = input->top; layer->unpacker; layer--)
        layer->unpacker->end(layer->state);
    cleanup_close(&input->fd);
    cleanup_close(&input->copy_fd);
    free(input->damage);
    free(input);
}
