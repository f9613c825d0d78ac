#include "probe/python/calls.h"

#include "base/clock.h"
#include "probe/channel.h"
#include "probe/python/code_names.h"
#include "probe/python/hooks.h"
#include "probe/python/keeper.h"
#include "probe/thread.h"

/* The twin of a place in the session's `open`, which the job could overwrite. Place 0 stands for none. */
struct place {
    py_frame *frame;
    py_object *code;
    uint32_t outer; /* or the next free place */
    bool is_inherited;
    int32_t tid; /* only while its thread has not yet taken over the calls that were found running */
};

static struct place places[PYCALLS_MOST_OPEN];
static uint32_t used_places, free_place, inherited_places, beginnings;

struct call_stack {
    uint32_t beginning, innermost;
    uint32_t unplaced; /* calls inside the innermost, for which no place was left */
    int32_t tid;
};

static _Thread_local struct call_stack own_stack;

bool calls_are_recorded(void) {
    return tenant_is_active(&calls_tenant) && !this_thread.does_probes_work;
}

static void count_drop(void) {
    session->dropped[PROBE_SOURCE_PYCALLS]++;
}

void calls_send(const struct pycall *call, int64_t end_ns) {
    if (!ring_write(RING_OF(session->pycalls.ring), &(struct pycall_record){0, end_ns, *call}))
        count_drop();
}

static void push(struct call_stack *stack, py_frame *frame) {
    uint32_t id = free_place ? free_place : used_places + 1;
    if (stack->unplaced || id == PYCALLS_MOST_OPEN) {
        stack->unplaced++;
        return;
    }
    if (free_place)
        free_place = places[id].outer;
    else
        used_places++;
    places[id] = (struct place){frame, frame_code(frame), stack->innermost, false, 0};
    struct pycall *call = &session->pycalls.open[id];
    code_names_describe(frame, call);
    call->inner_tid = stack->tid;
    /* Equal times would not say which of two calls is the outer. */
    int64_t now_ns = clock_now_ns(), outer_ns = session->pycalls.open[stack->innermost].start_ns;
    call->start_ns = now_ns > outer_ns ? now_ns : outer_ns + 1;
    stack->innermost = id;
}

static struct pycall pop(struct call_stack *stack) {
    uint32_t id = stack->innermost;
    struct pycall call = session->pycalls.open[id];
    session->pycalls.open[id].start_ns = 0;
    stack->innermost = places[id].outer;
    places[id].outer = free_place;
    free_place = id;
    return call;
}

/* It ended unseen, as when greenlets switch stacks, and so at a time that is not known. */
static void drop_innermost(struct call_stack *stack) {
    pop(stack);
    count_drop();
}

static struct call_stack *stack_to_record_on(void) {
    if (!calls_are_recorded())
        return NULL;
    struct call_stack *stack = &own_stack;
    if (stack->beginning == beginnings)
        return stack;
    *stack = (struct call_stack){.beginning = beginnings, .tid = thread_id()};
    for (uint32_t id = 1; id <= inherited_places && !stack->innermost; id++)
        if (places[id].tid == stack->tid) {
            stack->innermost = id;
            places[id].tid = 0;
        }
    return stack;
}

static bool is_call_of(uint32_t id, py_frame *frame) {
    return places[id].frame == frame && places[id].code == frame_code(frame);
}

/* Between the two may lie frames of the interpreter's own. */
static bool is_within(py_frame *frame, uint32_t id) {
    while (frame && !is_call_of(id, frame))
        frame = frame_caller(frame);
    return frame;
}

/* A chain of frames that leads to no known call proves nothing: 3.9 cuts it while a generator is thrown into.
 */
static void drop_calls_inside(struct call_stack *stack, py_frame *caller) {
    uint32_t id = stack->innermost;
    while (id && !is_within(caller, id))
        id = places[id].outer;
    while (id && stack->innermost != id)
        drop_innermost(stack);
}

uint32_t calls_on_enter(py_frame *frame, py_frame *caller) {
    struct call_stack *stack = stack_to_record_on();
    if (!stack)
        return 0;
    if (!stack->unplaced)
        drop_calls_inside(stack, caller);
    push(stack, frame);
    code_names_release_displaced();
    return stack->beginning;
}

bool calls_began_with(uint32_t beginning) {
    return beginning == beginnings;
}

static void finish_innermost(struct call_stack *stack) {
    int64_t now_ns = clock_now_ns();
    struct pycall call = pop(stack);
    calls_send(&call, now_ns > call.start_ns ? now_ns : call.start_ns);
}

void calls_on_leave(py_frame *frame) {
    struct call_stack *stack = stack_to_record_on();
    if (!stack)
        return;
    uint32_t id = stack->unplaced ? 0 : stack->innermost;
    while (id && !is_call_of(id, frame))
        id = places[id].outer;
    if (!id) {
        stack->unplaced -= stack->unplaced > 0;
        count_drop();
        return;
    }
    while (stack->innermost != id)
        drop_innermost(stack);
    finish_innermost(stack);
}

bool calls_are_in_inherited(void) {
    struct call_stack *stack = stack_to_record_on();
    return stack && !stack->unplaced && places[stack->innermost].is_inherited;
}

void calls_on_inherited_leave(py_frame *frame) {
    if (calls_are_in_inherited())
        calls_on_leave(frame);
}

void calls_are_missed(const char *why) {
    if (calls_are_recorded())
        channel_explain(session->sources[PROBE_SOURCE_PYCALLS].reason, "%s", why);
}

static void inherit(py_thread *thread) {
    static py_frame *frames[PYCALLS_MOST_OPEN / 4];
    size_t count = 0;
    for (py_frame *frame = thread_innermost_frame(thread); frame && count < sizeof frames / sizeof *frames;
         frame = frame_caller(frame))
        if (frame_runs_function(frame))
            frames[count++] = frame;
    struct call_stack stack = {.tid = count ? thread_native_id(thread) : 0};
    if (!stack.tid || used_places + count >= PYCALLS_MOST_OPEN)
        return;
    while (count) {
        push(&stack, frames[--count]);
        places[stack.innermost].is_inherited = true;
    }
    places[stack.innermost].tid = stack.tid;
}

void calls_begin(void) {
    beginnings++;
    used_places = free_place = 0;
    for (py_thread *thread = threads_first(); thread; thread = py.PyThreadState_Next(thread))
        if (thread != py.PyThreadState_Get())
            inherit(thread);
    inherited_places = used_places;
}
