/* A profile hook would do harm: one that the job set later would get the returns of C calls whose start it
 * never saw, which fails an assertion in the module `profile`. Only the hook's function is replaced. Its
 * object stays the job's, and so sys.gettrace() does. */

#include "probe/python/trace_hook.h"

#include "probe/python/hooks.h"

#define EVENT_RETURN 3
#define COUNT_MARGIN (1 << 30)

typedef int hook_function(py_object *object, py_object *frame, int event, py_object *value);

/* A hook of ours for each function of the job's, so that no thread needs a record of what it had. The first
 * stands in front of none. */
#define EACH_HOOK(F) F(0) F(1) F(2) F(3)
#define HOOK_COUNT 4

static hook_function *jobs_hooks[HOOK_COUNT];

static int run_hook(hook_function *jobs_hook, py_object *object, py_object *frame_object, int event,
                    py_object *value) {
    uint32_t offset = probe_offsets.frame_object_frame;
    if (event == EVENT_RETURN)
        calls_on_inherited_leave(offset ? FIELD(py_frame *, frame_object, offset) : (py_frame *)frame_object);
    return jobs_hook ? jobs_hook(object, frame_object, event, value) : 0;
}

#define DEFINE_HOOK(n)                                                                      \
    static int hook_##n(py_object *object, py_object *frame, int event, py_object *value) { \
        return run_hook(jobs_hooks[n], object, frame, event, value);                        \
    }
#define NAME_HOOK(n) hook_##n,

EACH_HOOK(DEFINE_HOOK)
static hook_function *const our_hooks[HOOK_COUNT] = {EACH_HOOK(NAME_HOOK)};

static hook_function *without_ours(hook_function *hook) {
    for (int i = 0; hook && i < HOOK_COUNT; i++)
        if (hook == our_hooks[i])
            return jobs_hooks[i];
    return hook;
}

static hook_function *with_ours(hook_function *jobs_hook) {
    for (int i = jobs_hook ? 1 : 0; i < HOOK_COUNT; i++)
        if (!jobs_hooks[i] || jobs_hooks[i] == jobs_hook) {
            jobs_hooks[i] = jobs_hook;
            return our_hooks[i];
        }
    return jobs_hook;
}

bool trace_hook_is_running(py_thread *thread) {
    return FIELD(int, thread, probe_offsets.thread_in_hook);
}

/* As the interpreter does it, but for the audit event, which would run the job's code. */
void trace_hook_set(py_thread *thread, enum thread_tracing tracing) {
    hook_function **hook = &FIELD(hook_function *, thread, probe_offsets.thread_trace_hook);
    *hook = tracing == TRACING_RETURNS ? with_ours(without_ours(*hook)) : without_ours(*hook);
    /* Unless its flag is up, 3.11 calls a hot __getitem__ past any evaluator. */
    bool is_up = !trace_hook_is_running(thread) &&
                 (*hook || FIELD(void *, thread, probe_offsets.thread_profile_hook) ||
                  (py.minor == 11 && tracing != TRACING_OFF));
    uint8_t *flag = probe_offsets.thread_cframe ? FIELD(uint8_t *, thread, probe_offsets.thread_cframe)
                                                : &FIELD(uint8_t, thread, probe_offsets.thread_use_tracing);
    /* 3.11 ORs it into each opcode. A thread that is still being made has none. */
    if (flag)
        *flag = is_up && py.minor == 11 ? UINT8_MAX : is_up;
}

/* Up to 3.9 no thread is told of lines while the count of trace hooks is zero. The job's sys.settrace takes
 * ours for one that was counted, so the count is kept far from zero meanwhile, and made true afterwards. */
void trace_hooks_recount(bool ours_are_in) {
    if (!probe_offsets.hook_count)
        return;
    int count = ours_are_in ? COUNT_MARGIN : 0;
    for (py_thread *thread = threads_first(); thread; thread = py.PyThreadState_Next(thread))
        count += FIELD(void *, thread, probe_offsets.thread_trace_hook) != NULL;
    void *owner = py.minor == 8 ? (void *)py._PyRuntime : (void *)py.PyInterpreterState_Main();
    FIELD(int, owner, probe_offsets.hook_count) = count;
}
