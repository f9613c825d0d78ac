#include "base/cores.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

#define MAX_HELPERS 16

struct run {
    indexed_work *work;
    void *context;
    size_t count;
    atomic_size_t next;
    atomic_bool failed;
    struct error *err; /* for the first to fail */
};

static void *take_indices(void *argument) {
    struct run *run = argument;
    struct error err;
    for (size_t index; !run->failed && (index = atomic_fetch_add(&run->next, 1)) < run->count;)
        if (run->work(run->context, index, &err) < 0 && !atomic_exchange(&run->failed, true))
            *run->err = err;
    return NULL;
}

int run_on_cores(int limit, size_t count, indexed_work *work, void *context, struct error *err) {
    struct run run = {work, context, count, .err = err};
    pthread_t helpers[MAX_HELPERS];
    int wanted = MIN(cores_up_to((int)MIN(count, (size_t)limit)) - 1, MAX_HELPERS), started = 0;
    while (started < wanted && pthread_create(&helpers[started], NULL, take_indices, &run) == 0)
        started++;
    take_indices(&run);
    while (started)
        pthread_join(helpers[--started], NULL);
    return run.failed ? -1 : 0;
}
