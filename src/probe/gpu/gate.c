#include "probe/gpu/gate.h"

#include "base/clock.h"

#include "probe/channel.h"
#include <errno.h>
#include <limits.h>
#include <linux/futex.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define MAX_CAPTURES 256
/* A held thread gives up after 10 s. It counts naps, not the clock, which runs on while a job is stopped. */
#define NAP_NS (10 * MILLISECOND_NS)
#define MAX_NAPS 1000

enum { GATE_OPEN, GATE_CLOSING, GATE_CLOSED };

/* All sequentially consistent: a thread counts itself in and then reads the state, the closer writes the
 * state and then reads the counts, so one of them sees the other. */
static _Atomic int state;
static _Atomic int calls_in_flight, waits_in_flight;
static _Atomic int open_captures;
static _Atomic uint64_t capturing_streams[MAX_CAPTURES];
static _Atomic int64_t first_held_ns;
static _Atomic uint32_t changes; /* the futex that held threads sleep on */

static _Thread_local struct {
    int depth;
    bool in_outer_call;
} this_thread;

static void wake_held_threads(void) {
    changes++;
    syscall(SYS_futex, &changes, FUTEX_WAKE_PRIVATE, INT_MAX, NULL, NULL, 0);
}

static bool may_pass(void) {
    int now = state;
    return now == GATE_OPEN ||
           (now == GATE_CLOSING && open_captures > 0 && !(session->orders.experiment & 4));
}

static bool belongs_to_probe(void) {
    char name[16] = "";
    prctl(PR_GET_NAME, name);
    if (session->orders.experiment & 128)
        fprintf(stderr, "held %s\n", name);
    return strcmp(name, PROBE_THREAD_NAME) == 0;
}

/* Counts the thread in, once it may pass. */
static void hold(_Atomic int *count) {
    int saved_errno = errno;
    bool exempt = belongs_to_probe();
    for (int naps = 0; !exempt && naps < MAX_NAPS; naps++) {
        uint32_t seen = changes;
        if (may_pass())
            break;
        int64_t none = 0;
        atomic_compare_exchange_strong(&first_held_ns, &none, clock_now_ns());
        --*count;
        struct timespec nap = clock_to_timespec(NAP_NS);
        syscall(SYS_futex, &changes, FUTEX_WAIT_PRIVATE, seen, &nap, NULL, 0);
        ++*count;
    }
    errno = saved_errno;
}

static void enter(_Atomic int *count) {
    if (this_thread.depth++)
        return;
    ++*count;
    if (!may_pass())
        hold(count);
}

static void leave(_Atomic int *count) {
    if (!--this_thread.depth)
        --*count;
}

void gate_enter(void) {
    enter(&calls_in_flight);
}

void gate_leave(void) {
    leave(&calls_in_flight);
}

uint64_t gate_pass_call(const struct hook_call *call) {
    enter(&calls_in_flight);
    uint64_t result = hook_forward(call);
    leave(&calls_in_flight);
    return result;
}

uint64_t gate_pass_wait(const struct hook_call *call) {
    enter(&waits_in_flight);
    uint64_t result = hook_forward(call);
    leave(&waits_in_flight);
    return result;
}

void gate_enter_outer_call(void) {
    if (this_thread.depth)
        return;
    calls_in_flight++;
    if (state != GATE_CLOSING) {
        calls_in_flight--;
        return;
    }
    this_thread.depth = 1;
    this_thread.in_outer_call = true;
}

void gate_leave_outer_call(void) {
    if (this_thread.in_outer_call && this_thread.depth == 1) {
        this_thread.in_outer_call = false;
        gate_leave();
    }
    gate_enter();
    gate_leave();
}

static bool replace_stream(uint64_t stream, uint64_t replacement) {
    for (int i = 0; i < MAX_CAPTURES; i++) {
        uint64_t expected = stream;
        if (capturing_streams[i] == stream &&
            atomic_compare_exchange_strong(&capturing_streams[i], &expected, replacement))
            return true;
    }
    return false;
}

void gate_capture_began(uint64_t stream) {
    /* One that finds no room is counted for good, which errs towards not closing. */
    open_captures++;
    replace_stream(0, stream);
    if (state != GATE_OPEN) {
        first_held_ns = 0;
        wake_held_threads();
    }
}

void gate_capture_ended(uint64_t stream) {
    if (open_captures > 0 && replace_stream(stream, 0))
        open_captures--;
}

void gate_exempt_this_thread(void) {
    this_thread.depth = 1;
}

void gate_start_closing(void) {
    first_held_ns = 0;
    state = GATE_CLOSING;
}

static enum gate_obstacle find_obstacle(enum gate_purpose purpose) {
    /* In this order: a capture is counted before the call that begins it is counted out. */
    bool in_flight = calls_in_flight > 0 || (purpose == GATE_FOR_STOP && waits_in_flight > 0);
    if (open_captures > 0 && !(session->orders.experiment & 4))
        return GATE_OPEN_CAPTURE;
    return in_flight ? GATE_CALL_IN_FLIGHT : GATE_NO_OBSTACLE;
}

enum gate_obstacle gate_try_close(enum gate_purpose purpose) {
    enum gate_obstacle obstacle = find_obstacle(purpose);
    if (obstacle != GATE_NO_OBSTACLE)
        return obstacle;
    state = GATE_CLOSED;
    obstacle = find_obstacle(purpose);
    if (obstacle != GATE_NO_OBSTACLE)
        state = GATE_CLOSING;
    return obstacle;
}

int64_t gate_first_held_ns(void) {
    return first_held_ns;
}

void gate_open(void) {
    state = GATE_OPEN;
    wake_held_threads();
}

void gate_reset(void) {
    for (int i = 0; i < MAX_CAPTURES; i++)
        capturing_streams[i] = 0;
    open_captures = 0;
    gate_open();
}
