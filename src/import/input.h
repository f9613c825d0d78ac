#pragma once

/* The bytes of a file, unpacked if they are gzip or zstd. Any one thread at a time may use it. */

#include "base/error.h"

#include <stdint.h>
#include <sys/types.h>

#define INPUT_HEAD_BYTES 65536
/* A file may unpack to this many times its size, beside a first allowance. Real traces reach about 40. */
#define MAX_EXPANSION 500
#define EXPANSION_ALLOWANCE_BYTES (64 << 20)

struct input;

struct input_options {
    const char *scratch; /* a folder for input_as_file */
    /* May be NULL. Tells how much of the file, as it lies on disk, has been read. */
    void (*progress)(void *context, int64_t done_bytes);
    void *context;
};

/* An error continues "cannot read FILE: ". */
struct input *input_open(const char *path, const struct input_options *options, struct error *err);
/* Reading still starts with these bytes. A NUL follows them. */
const char *input_head(const struct input *input, size_t *size_ret);
/* Fills the buffer, unless the bytes end first. Returns how many it read, or -1. Damaged or cut compression
 * is an end, which input_damage explains. */
ssize_t input_read(struct input *input, void *buffer, size_t size, struct error *err);
/* Instead of input_read: a descriptor of a plain file with all the bytes. The input owns it. */
int input_as_file(struct input *input, struct error *err);
/* For a reader of input_as_file. */
void input_report_progress(struct input *input, double share_done);
/* What was wrong with the compression, or NULL. */
const char *input_damage(const struct input *input);
void input_close(struct input *input);
