#pragma once

/* One process's `args` by id, each in the form that a format needs. They wait in temporary files, as a trace
 * may have gigabytes of them. */

#include "export/export.h"

struct arguments {
    FILE *index, *forms;
    char *held;
    size_t held_capacity;
    bool failed;
};

/* The text is valid UTF-8, but may be no JSON. */
typedef void argument_encoder(void *context, const char *text, FILE *out);

/* They need freeing even if it fails. */
int arguments_load(struct arguments *arguments, const struct export_job *job, size_t process,
                   argument_encoder *encode, void *context, struct error *err);
/* The size is 0 if there are none. The bytes hold until the next call. */
const char *arguments_get(struct arguments *arguments, uint32_t id, size_t *size_ret);
void arguments_free(struct arguments *arguments);
