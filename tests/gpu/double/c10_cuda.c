/* The double of libc10_cuda.so, which cannot run without a card: a caching allocator that gives each block a
 * segment of its own. It calls the driver and reports as the real one does, with its lock held. */

#include "api.h"
#include "c10.h"

#include <string.h>

#define CUDA_0 1
#define MAX_SEGMENTS 4096

struct segment {
    char *address;
    int64_t bytes, is_used;
};

struct stream {
    uint64_t device, id;
};

struct segment segments[MAX_SEGMENTS];
int64_t allocated, reserved, limit = INT64_MAX;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

struct stream current_stream(int8_t device) __asm__("_ZN3c104cuda20getCurrentCUDAStreamEa");
uint64_t raw_stream(const struct stream *stream) __asm__("_ZNK3c104cuda10CUDAStream6streamEv");
void *allocate(int64_t bytes);
void release(const void *address);
void empty_cache(void);
void copy_segments(struct segment *copy);

struct stream current_stream(int8_t device) {
    return (struct stream){device, 7};
}

uint64_t raw_stream(const struct stream *stream) {
    return 11 * stream->id;
}

static void give_back(void) {
    for (struct segment *segment = segments; segment < segments + MAX_SEGMENTS; segment++) {
        if (segment->address && !segment->is_used) {
            DRIVER(cuMemFree_v2)(segment->address);
            reserved -= segment->bytes;
            *segment = (struct segment){0};
        }
    }
}

static struct segment *find_free(int64_t bytes) {
    struct segment *segment = segments;
    while (segment < segments + MAX_SEGMENTS && (segment->is_used || segment->bytes != bytes))
        segment++;
    return segment < segments + MAX_SEGMENTS ? segment : NULL;
}

static struct segment *take_segment(int64_t bytes) {
    struct segment *segment = find_free(0);
    if (reserved + bytes > limit || DRIVER(cuMemAlloc_v2)((void **)&segment->address, bytes) != 0)
        return NULL;
    reserved += segment->bytes = bytes;
    return segment;
}

void *allocate(int64_t bytes) {
    pthread_mutex_lock(&lock);
    struct segment *segment = find_free(bytes) ?: take_segment(bytes);
    if (!segment) {
        give_back();
        segment = take_segment(bytes);
    }
    if (segment) {
        segment->is_used = true;
        allocated += bytes;
        report_usage(segment->address, bytes, allocated, reserved, CUDA_0);
    } else {
        report_oom(bytes, allocated, reserved, CUDA_0);
    }
    pthread_mutex_unlock(&lock);
    return segment ? segment->address : NULL;
}

void release(const void *address) {
    pthread_mutex_lock(&lock);
    struct segment *segment = segments;
    while (segment->address != address)
        segment++;
    segment->is_used = false;
    allocated -= segment->bytes;
    report_usage(segment->address, -segment->bytes, allocated, reserved, CUDA_0);
    pthread_mutex_unlock(&lock);
}

void empty_cache(void) {
    pthread_mutex_lock(&lock);
    give_back();
    pthread_mutex_unlock(&lock);
}

void copy_segments(struct segment *copy) {
    pthread_mutex_lock(&lock);
    memcpy(copy, segments, sizeof segments);
    pthread_mutex_unlock(&lock);
}
