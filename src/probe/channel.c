#include "probe/channel.h"

#include "base/clock.h"
#include "base/hash.h"

#include <linux/futex.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#define NAME_SLOTS (1 << 17)
#define NAME_LIMIT (NAME_SLOTS / 2)
#define ROOM_PATIENCE_MS 200

struct session *session;

static struct {
    uint32_t last_heartbeat;
    int64_t connected_ns, last_heartbeat_ns;
    bool recorder_is_stuck;
    uint32_t name_count, names_used;
    uint32_t name_slots[NAME_SLOTS];
} channel;

static void *map_private(void *address) {
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | (address ? MAP_FIXED : 0);
    return mmap(address, sizeof *session, PROT_READ | PROT_WRITE, flags, -1, 0);
}

bool channel_connect(int session_fd) {
    void *home = session ? session : map_private(NULL);
    if (home == MAP_FAILED)
        return false;
    session = home;
    if (mmap(home, sizeof *session, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, session_fd, 0) ==
        MAP_FAILED) {
        map_private(home);
        return false;
    }
    if (channel.name_count)
        memset(channel.name_slots, 0, sizeof channel.name_slots);
    channel.name_count = 0;
    channel.names_used = 1;
    channel.recorder_is_stuck = false;
    channel.connected_ns = channel.last_heartbeat_ns = clock_now_ns();
    return true;
}

void channel_disconnect(void) {
    if (session)
        map_private(session);
}

bool channel_lease_holds(void) {
    int64_t now = clock_now_ns();
    uint32_t heartbeat = session->orders.heartbeat;
    if (heartbeat != channel.last_heartbeat) {
        channel.last_heartbeat = heartbeat;
        channel.last_heartbeat_ns = now;
    }
    return (session->orders.recorder_tid & FUTEX_TID_MASK) &&
           now - channel.last_heartbeat_ns < LEASE_SECONDS * SECOND_NS;
}

uint32_t channel_intern(const char *name) {
    size_t size = strlen(name) + 1;
    uint32_t *slot;
    for (uint64_t at = hash_bytes(name, size); *(slot = &channel.name_slots[at % NAME_SLOTS]); at++)
        if (strcmp(session->names + *slot, name) == 0)
            return *slot;
    if (channel.name_count == NAME_LIMIT || size > SESSION_NAMES_SIZE - channel.names_used)
        return 0;
    memcpy(session->names + channel.names_used, name, size);
    *slot = channel.names_used;
    channel.names_used += size;
    channel.name_count++;
    return *slot;
}

void channel_send_gpu_record(const struct gpu_record *record) {
    /* A tracer that was left on still holds work from between the captures. */
    if (record->end_ns && record->end_ns < channel.connected_ns)
        return;
    for (int waited_ms = 0; !ring_write(RING_OF(session->gpu_ring), record); waited_ms++) {
        channel.recorder_is_stuck |= waited_ms == ROOM_PATIENCE_MS;
        if (channel.recorder_is_stuck || !channel_lease_holds()) {
            session->dropped[PROBE_SOURCE_KERNELS]++;
            return;
        }
        clock_sleep_ns(MILLISECOND_NS);
    }
    channel.recorder_is_stuck = false;
}

void channel_prepare_for_calls(void) {
    char *first_page =
        (char *)&session->call_ring - (uintptr_t)&session->call_ring % (uintptr_t)getpagesize();
    madvise(first_page, sizeof session->call_ring, MADV_POPULATE_WRITE);
}

void channel_explain(char text[SESSION_TEXT_SIZE], const char *format, ...) {
    va_list args;
    va_start(args, format);
    vsnprintf(text, SESSION_TEXT_SIZE, format, args);
    va_end(args);
}
