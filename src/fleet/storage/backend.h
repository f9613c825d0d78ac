#pragma once

/* Where objects rest. A key is CAPTURE/NAME, of letters, digits, dots and dashes. Any thread may call these.
 */

#include "base/error.h"
#include "store/folder.h"

#include <stdatomic.h>
#include <stdint.h>

/* Below the place that --data names. */
#define OBJECTS_FOLDER "captures"

struct backend {
    const char *name;
    const char *scheme; /* how a place of this kind begins */
    /* Checks that it can read and write there, and removes what a put that was cut short has left. Once
     * `stopping` is true, calls give up. */
    void *(*open)(const char *place, const atomic_bool *stopping, struct error *err);
    /* Stores the file's first `size` bytes. The object is whole and durable, or else as it was. */
    int (*put)(void *store, const char *key, int fd, int64_t size, struct error *err);
    /* Into an empty file. The error's number is ENOENT if there is no such object. */
    int (*get)(void *store, const char *key, int fd, struct error *err);
    /* Appends the names of a capture's objects, or for NULL those of the captures. */
    int (*list)(void *store, const char *capture, folder_names *names, struct error *err);
    /* An object that is not there counts as removed. */
    int (*remove)(void *store, const char *key, struct error *err);
    void (*close)(void *store);
};

extern const struct backend folder_backend, s3_backend;
