#include "record/cpu/namer.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "store/demangle.h"

#include <pthread.h>
#include <semaphore.h>

/* Each batch costs a pass over the symbols of each library that has new functions. */
#define BATCH_INTERVAL_NS (200 * MILLISECOND_NS)

struct namer {
    pthread_t thread;
    sem_t stop;
    pthread_mutex_t lock;
    record_list waiting, done;
};

static void move_records(record_list *from, record_list *to) {
    LIST_EACH (record, from)
        *LIST_APPEND(to) = *record;
    from->count = 0;
}

/* Returns how many wait in the namer. */
static size_t move_locked(struct namer *namer, record_list *from, record_list *to) {
    pthread_mutex_lock(&namer->lock);
    move_records(from, to);
    size_t count = namer->waiting.count + namer->done.count;
    pthread_mutex_unlock(&namer->lock);
    return count;
}

static bool needs_name(const struct cpu_record *record) {
    return record->kind == RECORD_FUNCTION && !record->function.name;
}

/* Names the first record's function, and all later ones of the same binary. */
static void name_functions(struct cpu_record *first, const struct cpu_record *end) {
    const struct binary *binary = first->function.binary;
    LIST(struct symbol_query) queries = {0};
    for (struct cpu_record *record = first; record < end; record++)
        if (needs_name(record) && record->function.binary == binary)
            *LIST_APPEND(&queries) =
                (struct symbol_query){.address = record->function.address, .owner = &record->function};
    binary_find_symbols(binary, queries.items, queries.count);
    LIST_EACH (query, &queries) {
        struct function_record *function = query->owner;
        AUTO_FREE char *symbol = query->name;
        function->file = must_strdup(binary->path);
        if (!symbol)
            function->name = must_format("%s+0x%jx", binary->file_name, (uintmax_t)query->address);
        else
            function->name = (strncmp(symbol, "_Z", 2) == 0 ? demangle(symbol) : NULL) ?: must_strdup(symbol);
    }
    free(queries.items);
}

void namer_name_now(record_list *records) {
    LIST_EACH (record, records)
        if (needs_name(record))
            name_functions(record, records->items + records->count);
}

static void *run_namer(void *context) {
    struct namer *namer = context;
    record_list batch = {0};
    for (bool is_last = false; !is_last;) {
        struct timespec due = clock_to_timespec(clock_now_ns() + BATCH_INTERVAL_NS);
        is_last = sem_clockwait(&namer->stop, CLOCK_MONOTONIC, &due) == 0;
        move_locked(namer, &namer->waiting, &batch);
        namer_name_now(&batch);
        move_locked(namer, &batch, &namer->done);
    }
    free(batch.items);
    return NULL;
}

struct namer *namer_start(void) {
    struct namer *namer = must_calloc(1, sizeof *namer);
    sem_init(&namer->stop, 0, 0);
    pthread_mutex_init(&namer->lock, NULL);
    int failure = pthread_create(&namer->thread, NULL, run_namer, namer);
    if (!failure)
        return namer;
    free(namer);
    errno = failure;
    return NULL;
}

size_t namer_put(struct namer *namer, record_list *records) {
    return move_locked(namer, records, &namer->waiting);
}

void namer_take(struct namer *namer, record_list *records) {
    move_locked(namer, &namer->done, records);
}

void namer_finish(struct namer *namer, record_list *records) {
    sem_post(&namer->stop);
    pthread_join(namer->thread, NULL);
    move_records(&namer->done, records);
    free(namer->waiting.items);
    free(namer->done.items);
    free(namer);
}
