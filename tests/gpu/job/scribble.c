/* A job with a wild pointer, which hits the memory that the probe shares with the recorder. */

#include "job.h"
#include "wire/session.h"

#include <stdlib.h>

#define FORGED_RECORDS 3000

static struct session *find_session(void) {
    FILE *maps = fopen("/proc/self/maps", "r");
    uintptr_t start = 0;
    for (char line[4096]; fgets(line, sizeof line, maps);)
        if (strstr(line, " rw-s ") && strstr(line, "/memfd:gputap"))
            start = strtoull(line, NULL, 16);
    fclose(maps);
    CHECK(start);
    return (struct session *)start;
}

/* Plain noise would fail the first check of each record, so most words are small or at a limit. */
static void fill(void *start, size_t size) {
    for (uint32_t *word = start; (char *)(word + 1) <= (char *)start + size; word++) {
        uint32_t noise = mrand48();
        const uint32_t choices[] = {0,     0,         noise % 8,  noise % SESSION_NAMES_SIZE,
                                    noise, INT32_MAX, UINT32_MAX, SESSION_NAMES_SIZE - 1};
        *word = choices[lrand48() % 8];
    }
}

static void forge_records(struct ring ring) {
    uint64_t record[32];
    for (int i = 0; i < FORGED_RECORDS; i++) {
        fill(record, sizeof record);
        ring_write(ring, record);
    }
}

void scribble_over_records(long seed) {
    struct session *session = find_session();
    srand48(seed);
    for (size_t i = 0; i < sizeof session->names; i++)
        session->names[i] = (char)(i % 4096 || i > sizeof session->names / 2 ? 1 + lrand48() % 255 : 0);
    forge_records(RING_OF(session->gpu_ring));
    forge_records(RING_OF(session->call_ring));
}

void scribble_over_session(long seed) {
    struct session *session = find_session();
    srand48(seed);
    fill(session, offsetof(struct session, names));
    for (size_t i = 0; i < SESSION_TEXT_SIZE; i++)
        session->status.gpu_reason[i] = session->status.detach_note[i] = (char)(1 + lrand48() % 255);
}
