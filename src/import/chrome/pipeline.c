#include "import/chrome/pipeline.h"

#include "base/cores.h"
#include "import/chrome/event.h"
#include "import/json/mend.h"
#include "import/json/raw_path.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define CHUNK_COUNT 8
/* Reading and adding each take one thread at a time, so more would only wait. */
#define MAX_THREADS 4

struct chunk {
    struct json_buffer text; /* starts at an event's brace */
    bool is_cut;             /* so does the next */
    bool is_skimmed;
    LIST(struct skim) events;
    size_t clean_size; /* the events, with the commas between them */
    int64_t lines;
};

struct pipeline {
    struct json_reader *reader;
    struct trace *trace;
    struct chunk chunks[CHUNK_COUNT]; /* a ring */

    pthread_mutex_t lock;
    pthread_cond_t changed;
    size_t read_count, added_count;
    bool is_reading, is_adding, is_drained, is_stopped;

    struct json_buffer carry; /* the reading thread's: what lay past the last cut */
    struct json_place place;  /* the adding thread's: of the chunk that is next */
    size_t stop_offset;       /* in that chunk */
};

/* The last brace that follows another event and precedes an event's key, or 0. */
static size_t find_cut(const struct json_buffer *text) {
    struct mender mender = {.end = text->bytes + text->size, .record_keys = event_keys};
    for (const char *brace = mender.end; (brace = memrchr(text->bytes, '{', brace - text->bytes));) {
        const char *before = brace;
        while (before > text->bytes && (json_is_space(before[-1]) || before[-1] == ','))
            before--;
        if (before > text->bytes && before[-1] == '}' &&
            mend_record_key(&mender, json_skip_space(brace + 1)) >= 0)
            return brace - text->bytes;
    }
    return 0;
}

static void read_chunk(struct pipeline *pipeline, struct chunk *chunk) {
    struct json_window *window = &pipeline->reader->window;
    struct json_buffer *text = &chunk->text;
    text->size = 0;
    json_buffer_add(text, pipeline->carry.bytes, pipeline->carry.size);
    window_read_block(window, text, window->source.block_bytes);
    size_t cut = find_cut(text);
    chunk->is_cut = cut;
    cut = cut ? cut : text->size;
    pipeline->carry.size = 0;
    json_buffer_add(&pipeline->carry, text->bytes + cut, text->size - cut);
    text->size = cut;
}

/* An event counts as clean only if the next is seen to follow it as it should. */
static void skim_chunk(struct chunk *chunk, bool needs_commas) {
    const char *start = chunk->text.bytes, *end = start + chunk->text.size, *at = start;

    for (chunk->events.count = 0; at < end; chunk->events.count++) {
        if (chunk->events.count == chunk->events.capacity)
            chunk->events.items = list_grow(chunk->events.items, chunk->events.count, &chunk->events.capacity,
                                            sizeof *chunk->events.items);
        struct skim *skim = &chunk->events.items[chunk->events.count];
        if (!skim_event(at, end, skim))
            break;
        const char *next = json_skip_space(at + skim->size);
        bool has_comma = *next == ',';
        next = json_skip_space(next + has_comma);
        if (!json_starts_plain_object(next) || (needs_commas && !has_comma))
            break;
        skim->offset = at - start;
        at = next;
    }
    chunk->clean_size = at - start;
    chunk->lines = (int64_t)json_count_lines(start, chunk->text.size);
}

static bool add_new_event(struct pipeline *pipeline, struct json_text text) {
    return json_scan_value(text.at, JSON_MAX_DEPTH - pipeline->reader->depth) == text.at + text.size &&
           !raw_path_find(text.at, text.at + text.size, json_reader_expects_paths(pipeline->reader)).size &&
           trace_add_text(pipeline->trace, text, false) == TRACE_ADDED;
}

/* False if it stops within the chunk. */
static bool add_chunk(struct pipeline *pipeline, const struct chunk *chunk) {
    pipeline->stop_offset = chunk->clean_size;
    for (size_t i = 0, count = chunk->events.count; i < count; i++) {
        const struct skim *skims = chunk->events.items;
        i += trace_add_skims(pipeline->trace, skims + i, count - i);
        if (i < count && !add_new_event(pipeline, (struct json_text){chunk->text.bytes + skims[i].offset,
                                                                     skims[i].size})) {
            pipeline->stop_offset = skims[i].offset;
            return false;
        }
    }
    if (!chunk->is_cut || chunk->clean_size < chunk->text.size)
        return false;
    pipeline->place.byte += (int64_t)chunk->text.size;
    pipeline->place.line += chunk->lines;
    return true;
}

/* These two are called with the lock held, and let go of it while they work. */
static void add_next(struct pipeline *pipeline, struct chunk *chunk) {
    pipeline->is_adding = true;
    pthread_mutex_unlock(&pipeline->lock);
    bool is_whole = add_chunk(pipeline, chunk);
    pthread_mutex_lock(&pipeline->lock);
    pipeline->is_adding = chunk->is_skimmed = false;
    pipeline->is_stopped = !is_whole;
    pipeline->added_count += is_whole;
}

static void read_and_skim_next(struct pipeline *pipeline) {
    struct chunk *chunk = &pipeline->chunks[pipeline->read_count++ % CHUNK_COUNT];
    pipeline->is_reading = true;
    pthread_mutex_unlock(&pipeline->lock);
    read_chunk(pipeline, chunk);
    pthread_mutex_lock(&pipeline->lock);
    pipeline->is_reading = false;
    pipeline->is_drained = !chunk->is_cut;
    pthread_cond_signal(&pipeline->changed);
    pthread_mutex_unlock(&pipeline->lock);
    skim_chunk(chunk, pipeline->reader->depth > 0);
    pthread_mutex_lock(&pipeline->lock);
    chunk->is_skimmed = true;
}

/* Every thread does whichever job is free, so a chunk tends to stay in one core's cache. */
static void *work(void *context) {
    struct pipeline *pipeline = context;
    pthread_mutex_lock(&pipeline->lock);
    while (!pipeline->is_stopped) {
        struct chunk *oldest = &pipeline->chunks[pipeline->added_count % CHUNK_COUNT];
        bool has_room = pipeline->read_count - pipeline->added_count < CHUNK_COUNT;
        if (!pipeline->is_adding && oldest->is_skimmed) {
            add_next(pipeline, oldest);
            pthread_cond_broadcast(&pipeline->changed);
        } else if (!pipeline->is_reading && !pipeline->is_drained && has_room) {
            read_and_skim_next(pipeline);
        } else {
            pthread_cond_wait(&pipeline->changed, &pipeline->lock);
        }
    }
    pthread_mutex_unlock(&pipeline->lock);
    return NULL;
}

static void run_threads(struct pipeline *pipeline) {
    int wanted = cores_up_to(MAX_THREADS);
    pthread_t others[MAX_THREADS];
    int count = 0;
    while (count + 1 < wanted && pthread_create(&others[count], NULL, work, pipeline) == 0)
        count++;
    work(pipeline);
    while (count)
        pthread_join(others[--count], NULL);
}

static void give_back(struct pipeline *pipeline) {
    struct json_window *window = &pipeline->reader->window;
    window_restart(window, pipeline->place);
    for (size_t i = pipeline->added_count; i < pipeline->read_count; i++) {
        const struct json_buffer *text = &pipeline->chunks[i % CHUNK_COUNT].text;
        json_buffer_add(&window->held, text->bytes, text->size);
    }
    json_buffer_add(&window->held, pipeline->carry.bytes, pipeline->carry.size);
    window->at = pipeline->stop_offset;
}

void pipeline_run(struct json_reader *reader, struct trace *trace) {
    struct pipeline pipeline = {.reader = reader,
                                .trace = trace,
                                .lock = PTHREAD_MUTEX_INITIALIZER,
                                .changed = PTHREAD_COND_INITIALIZER,
                                .place = window_place(&reader->window, 0)};
    json_buffer_add(&pipeline.carry, window_bytes(&reader->window), window_size(&reader->window));
    run_threads(&pipeline);
    give_back(&pipeline);
    free(pipeline.carry.bytes);
    for (size_t i = 0; i < CHUNK_COUNT; i++) {
        free(pipeline.chunks[i].text.bytes);
        free(pipeline.chunks[i].events.items);
    }
}
