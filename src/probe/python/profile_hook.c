/* Only the hook's function is replaced. Its object stays the job's, and so sys.getprofile() does. */

#include "probe/python/profile_hook.h"

#include "probe/python/hooks.h"

enum { EVENT_CALL = 0, EVENT_RETURN = 3 };

typedef int hook_function(py_object *object, py_object *frame, int event, py_object *value);

/* A hook of ours for each function of the job's, so that no thread needs a record of what it had. The first
 * stands in front of none. */
#define EACH_HOOK(F) F(0) F(1) F(2) F(3) F(4) F(5) F(6) F(7)
#define HOOK_COUNT 8

static hook_function *jobs_hooks[HOOK_COUNT];

static int run_hook(hook_function *jobs_hook, py_object *object, py_object *frame_object, int event,
                    py_object *value) {
    uint32_t offset = probe_offsets.frame_object_frame;
    py_frame *frame = offset ? FIELD(py_frame *, frame_object, offset) : (py_frame *)frame_object;
    if (event == EVENT_CALL)
        calls_on_enter(frame);
    else if (event == EVENT_RETURN)
        calls_on_leave(frame);
    return jobs_hook ? jobs_hook(object, frame_object, event, value) : 0;
}

#define DEFINE_HOOK(n)                                                                      \
    static int hook_##n(py_object *object, py_object *frame, int event, py_object *value) { \
        return run_hook(jobs_hooks[n], object, frame, event, value);                        \
    }
#define NAME_HOOK(n) hook_##n,

EACH_HOOK(DEFINE_HOOK)
static hook_function *const our_hooks[HOOK_COUNT] = {EACH_HOOK(NAME_HOOK)};

static int find_hook(hook_function *const *hooks, int first, hook_function *hook) {
    for (int i = first; i < HOOK_COUNT; i++)
        if (hooks[i] == hook)
            return i;
    return -1;
}

static hook_function **hook_of(py_thread *thread) {
    return &FIELD(hook_function *, thread, probe_offsets.thread_profile_hook);
}

/* As the interpreter does it, but for the audit event, which would run the job's code. */
static void set_hook(py_thread *thread, hook_function *hook) {
    *hook_of(thread) = hook;
    bool traces = !FIELD(int, thread, probe_offsets.thread_in_hook) &&
                  (hook || FIELD(void *, thread, probe_offsets.thread_trace_hook));
    uint8_t *flag = probe_offsets.thread_cframe ? FIELD(uint8_t *, thread, probe_offsets.thread_cframe)
                                                : &FIELD(uint8_t, thread, probe_offsets.thread_use_tracing);
    /* 3.11 ORs it into each opcode. */
    *flag = traces && py.minor == 11 ? UINT8_MAX : traces;
}

bool profile_hook_put_in(py_thread *thread) {
    hook_function *present = *hook_of(thread);
    if (find_hook(our_hooks, 0, present) >= 0)
        return false;
    int index = find_hook(jobs_hooks, 0, present);
    if (index < 0)
        index = find_hook(jobs_hooks, 1, NULL);
    if (index < 0)
        return false;
    jobs_hooks[index] = present;
    set_hook(thread, our_hooks[index]);
    return true;
}

void profile_hook_take_out(py_thread *thread) {
    int index = find_hook(our_hooks, 0, *hook_of(thread));
    if (index >= 0)
        set_hook(thread, jobs_hooks[index]);
}
