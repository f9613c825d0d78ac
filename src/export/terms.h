#pragma once

/* An event in the words of PyTorch's profiler, which viewers and scripts know. */

#include "export/timeline.h"

const char *terms_category(const struct timeline *timeline, const struct event *event);

/* An argument that has a column. It is a text, or three sizes, or else a number. */
struct term {
    const char *key;
    uint64_t number;
    bool is_signed;
    const uint32_t *sizes;
    const char *text;
};

struct terms {
    struct term items[16];
    size_t count;
    char *stack;
};

/* Those that are known. They point into the event. */
void terms_list(const struct timeline *timeline, const struct event *event, struct terms *terms_ret);
void terms_free(struct terms *terms);
/* Whether an arrow to GPU work may start at the event. */
bool terms_is_launch(const struct event *event);
