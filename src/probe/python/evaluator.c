/* Before 3.12: a frame evaluator (PEP 523) in front of the interpreter's own. It sees the calls of every
 * thread, slows no line, and leaves the job's profile and trace hooks alone.
 *
 * torch.compile puts its evaluator in front of ours for the length of a compiled call, and calls on to ours.
 * So ours goes in only where the interpreter's own is in front, and comes out only when it is in front. */

#include "probe/python/hooks.h"
#include "probe/python/trace_hook.h"

#include <pthread.h>

#define STACK_CHECK_INTERVAL 128

static _Atomic unsigned uses;
static _Atomic int threads_stepped_aside;
static _Thread_local int nesting;

typedef py_object *evaluator_function(py_thread *thread, py_frame *frame, int throws);
static evaluator_function evaluate;

static py_object *evaluate_in_3_8(py_frame *frame, int throws) {
    return evaluate(py.PyThreadState_Get(), frame, throws);
}

static void *our_evaluator(void) {
    return py.minor == 8 ? (void *)evaluate_in_3_8 : (void *)evaluate;
}

static void *front_evaluator(void) {
    py_interpreter *interpreter = py.PyInterpreterState_Main();
    if (!interpreter)
        return NULL;
    return py.minor == 8 ? FIELD(void *, interpreter, probe_offsets.interpreter_evaluator)
                         : py._PyInterpreterState_GetEvalFrameFunc(interpreter);
}

static void replace_evaluator(void *expected, void *evaluator) {
    if (front_evaluator() != expected)
        return;
    if (py.minor == 8)
        FIELD(void *, py.PyInterpreterState_Main(), probe_offsets.interpreter_evaluator) = evaluator;
    else
        py._PyInterpreterState_SetEvalFrameFunc(py.PyInterpreterState_Main(), evaluator);
}

static bool are_displaced(void) {
    return uses && !threads_stepped_aside && front_evaluator() == py._PyEval_EvalFrameDefault;
}

static void step_in(void) {
    if (are_displaced())
        replace_evaluator(py._PyEval_EvalFrameDefault, our_evaluator());
}

static void step_out(void) {
    replace_evaluator(our_evaluator(), py._PyEval_EvalFrameDefault);
}

static bool stack_is_half_used(void) {
    static _Thread_local const char *middle;
    pthread_attr_t attributes;
    if (!middle && pthread_getattr_np(pthread_self(), &attributes) == 0) {
        void *lowest;
        size_t size;
        pthread_attr_getstack(&attributes, &lowest, &size);
        pthread_attr_destroy(&attributes);
        middle = (const char *)lowest + size / 2;
    }
    return !middle || (const char *)__builtin_frame_address(0) < middle;
}

/* 3.11 calls Python from Python without the C stack, unless there is an evaluator. A program that relies on
 * that would overflow, so ours steps aside. */
static py_object *evaluate_in_3_11(py_thread *thread, py_frame *frame, int throws) {
    int *depth = &nesting;
    bool steps_aside = ++*depth % STACK_CHECK_INTERVAL == 0 && stack_is_half_used();
    if (steps_aside) {
        calls_are_missed(
            "a thread recursed so deeply that gputap stepped aside, and the calls of that time are missing");
        threads_stepped_aside++;
        step_out();
    }
    py_object *result = ((evaluator_function *)py._PyEval_EvalFrameDefault)(thread, frame, throws);
    --*depth;
    if (steps_aside) {
        threads_stepped_aside--;
        step_in();
    }
    return result;
}

static py_object *evaluate_plainly(py_thread *thread, py_frame *frame, int throws) {
    if (py.minor == 11)
        return evaluate_in_3_11(thread, frame, throws);
    if (py.minor != 8)
        return ((evaluator_function *)py._PyEval_EvalFrameDefault)(thread, frame, throws);
    py_object *result = ((py_object * (*)(py_frame *, int)) py._PyEval_EvalFrameDefault)(frame, throws);
    if (are_displaced()) {
        calls_are_missed(
            "under Python 3.8 torch.compile hides the calls that it runs; a later Python shows them");
        step_in();
    }
    return result;
}

static py_object *evaluate_traced(py_thread *thread, py_frame *frame, int throws) {
    trace_hook_set(thread, TRACING_CALLS);
    uint32_t beginning = calls_on_enter(frame, thread_innermost_frame(thread));
    py_object *result = evaluate_plainly(thread, frame, throws);
    if (!(uses & HOOK_EVERY_CALL))
        return result;
    if (calls_began_with(beginning))
        calls_on_leave(frame);
    trace_hook_set(thread, calls_are_in_inherited() ? TRACING_RETURNS : TRACING_CALLS);
    return result;
}

static py_object *evaluate(py_thread *thread, py_frame *frame, int throws) {
    if (!uses)
        step_out();
    bool may_be_watched = *watch_filter_slot(frame_code(frame));
    if (may_be_watched && frame_is_beginning(frame))
        watch_on_enter(frame);
    bool is_traced =
        uses & HOOK_EVERY_CALL && !trace_hook_is_running(thread) && !frame_only_makes_generator(frame);
    py_object *result = (is_traced ? evaluate_traced : evaluate_plainly)(thread, frame, throws);
    if (may_be_watched && frame_has_ended(frame))
        watch_on_leave(frame, result);
    return result;
}

static const char *add_use(enum hook_use use) {
    if (!uses && front_evaluator() != py._PyEval_EvalFrameDefault && front_evaluator() != our_evaluator())
        return "another frame evaluator, a debugger's or torch.compile's, never left the job's Python; under "
               "Python 3.12 or later gputap can work beside it";
    bool starts_tracing = use & HOOK_EVERY_CALL & ~uses;
    uses |= use;
    step_in();
    for (py_thread *thread = threads_first(); thread && starts_tracing;
         thread = py.PyThreadState_Next(thread))
        if (thread_innermost_frame(thread))
            trace_hook_set(thread, TRACING_RETURNS);
    if (starts_tracing)
        trace_hooks_recount(true);
    return NULL;
}

static void remove_use(enum hook_use use) {
    uses &= ~use;
    for (py_thread *thread = threads_first(); thread && use == HOOK_EVERY_CALL;
         thread = py.PyThreadState_Next(thread))
        trace_hook_set(thread, TRACING_OFF);
    if (use == HOOK_EVERY_CALL)
        trace_hooks_recount(false);
    if (!uses)
        step_out();
}

static void select_code(py_object *code, bool selected) {
    (void)code, (void)selected;
}

const struct python_hooks evaluator_hooks = {add_use, remove_use, select_code, are_displaced};
