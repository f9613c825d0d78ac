#pragma once

/* Rows that wait for the sweep to reach their time. */

#include "base/memory.h"

#include <string.h>

/* Beyond this many the oldest are lost, which keeps memory fixed. */
#define QUEUE_LIMIT ((size_t)1 << 17)

/* Zero is the empty one; free(queue.list.items) releases it. */
#define QUEUE(type)      \
    struct {             \
        LIST(type) list; \
        size_t past;     \
    }

static inline void queue_trim(void *items, size_t item_size, size_t *count, size_t *past) {
    *past += *count - *past >= QUEUE_LIMIT;
    if (!items || !*past || *past < *count / 2)
        return;
    *count -= *past;
    memmove(items, (char *)items + *past * item_size, *count * item_size);
    *past = 0;
}

#define QUEUE_APPEND(queue)                                                                              \
    (queue_trim((queue)->list.items, sizeof *(queue)->list.items, &(queue)->list.count, &(queue)->past), \
     LIST_APPEND(&(queue)->list))
#define QUEUE_LENGTH(queue) ((queue)->list.count - (queue)->past)
/* These two are NULL if it is empty. */
#define QUEUE_FIRST(queue) (QUEUE_LENGTH(queue) ? &(queue)->list.items[(queue)->past] : NULL)
#define QUEUE_LAST(queue) (QUEUE_LENGTH(queue) ? &(queue)->list.items[(queue)->list.count - 1] : NULL)
