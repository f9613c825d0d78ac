#include "probe/gpu/gate.h"

#include "base/clock.h"

#include <errno.h>
#include <limits.h>
#include <linux/futex.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* A nap counts for at most its length, as the clock runs on while the whole job is suspended, and for less
 * if a signal cuts it short. */
#define NAP_NS (10 * MILLISECOND_NS)
#define LONGEST_HOLD_NS (10 * SECOND_NS)

/* Sequentially consistent: a thread counts itself in and then reads `closed`, the closer writes `closed` and
 * then reads the count, so one of them sees the other. */
static _Atomic uint32_t closed; /* also the futex that held threads sleep on */
static _Alignas(64) _Atomic int calls_inside;
static _Alignas(64) _Atomic int64_t first_held_ns;

/* The driver calls some of its own functions. */
static _Thread_local bool is_inside;

static bool belongs_to_probe(void) {
    char name[16] = "";
    prctl(PR_GET_NAME, name);
    return strcmp(name, PROBE_THREAD_NAME) == 0;
}

static __attribute__((cold, noinline)) void hold(void) {
    int saved_errno = errno;
    bool exempt = belongs_to_probe();
    for (int64_t held_ns = 0; closed && !exempt;) {
        if (held_ns >= LONGEST_HOLD_NS) {
            gate_open(); /* for all, or the next call would be held as long again */
            break;
        }
        int64_t none = 0, began_ns = clock_now_ns();
        atomic_compare_exchange_strong(&first_held_ns, &none, began_ns);
        struct timespec nap = clock_to_timespec(NAP_NS);
        calls_inside--;
        syscall(SYS_futex, &closed, FUTEX_WAIT_PRIVATE, true, &nap, NULL, 0);
        calls_inside++;
        int64_t napped_ns = clock_now_ns() - began_ns;
        held_ns += napped_ns < NAP_NS ? napped_ns : NAP_NS;
    }
    errno = saved_errno;
}

uint64_t gate_pass_to(hook_handler *inner, const struct hook_call *call) {
    bool *inside = &is_inside;
    __asm__("" : "+r"(inside)); /* or the compiler looks the thread's variable up at each use */
    if (*inside)
        return inner(call);
    *inside = true;
    calls_inside++;
    if (closed)
        hold();
    uint64_t result = inner(call);
    calls_inside--;
    *inside = false;
    return result;
}

uint64_t gate_pass(const struct hook_call *call) {
    return gate_pass_to(hook_forward, call);
}

void gate_exempt_this_thread(void) {
    is_inside = true;
}

void gate_close(void) {
    first_held_ns = 0;
    closed = true;
}

bool gate_is_clear(void) {
    return calls_inside == 0 && closed;
}

int64_t gate_first_held_ns(void) {
    return first_held_ns;
}

void gate_open(void) {
    closed = false;
    syscall(SYS_futex, &closed, FUTEX_WAKE_PRIVATE, INT_MAX, NULL, NULL, 0);
}
