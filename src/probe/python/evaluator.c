/* Before 3.12: a frame evaluator (PEP 523) in front of the interpreter's own. It sees the calls of every
 * thread and slows no line, so it serves a watch alone. To trace every call it keeps the profile hook in,
 * since only that sees the return of a frame which was running already.
 *
 * torch.compile puts its evaluator in front of ours for the length of a compiled call, and calls on to ours.
 * So ours goes in only where the interpreter's own is in front, and comes out only when it is in front. */

#include "probe/python/hooks.h"
#include "probe/python/profile_hook.h"

/* 3.11 calls Python from Python without the C stack, unless there is an evaluator. Programs that rely on it
 * would overflow, so ours steps aside at about the default limit of recursion. */
#define DEEPEST_NESTING 900

static unsigned uses;
static _Atomic int threads_stepped_aside;
static _Thread_local int nesting;

static py_object *evaluate(py_thread *thread, py_frame *frame, int throws);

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

static void step_in(void) {
    if (uses && !threads_stepped_aside)
        replace_evaluator(py._PyEval_EvalFrameDefault, our_evaluator());
}

static void step_out(void) {
    replace_evaluator(our_evaluator(), py._PyEval_EvalFrameDefault);
}

static py_object *evaluate_plainly(py_thread *thread, py_frame *frame, int throws) {
    void *plain = py._PyEval_EvalFrameDefault;
    if (py.minor == 8) {
        py_object *result = ((py_object * (*)(py_frame *, int)) plain)(frame, throws);
        /* Under 3.8 torch.compile leaves the interpreter's own evaluator behind, whichever it found. */
        step_in();
        return result;
    }
    int *depth = &nesting;
    bool steps_aside = ++*depth == DEEPEST_NESTING && py.minor == 11;
    if (steps_aside) {
        threads_stepped_aside++;
        step_out();
    }
    py_object *result = ((py_object * (*)(py_thread *, py_frame *, int)) plain)(thread, frame, throws);
    --*depth;
    if (steps_aside) {
        threads_stepped_aside--;
        step_in();
    }
    return result;
}

static py_object *evaluate(py_thread *thread, py_frame *frame, int throws) {
    if (!uses)
        step_out();
    bool may_be_watched = *watch_filter_slot(frame_code(frame));
    if (may_be_watched && frame_is_beginning(frame))
        watch_on_enter(frame);
    if (uses & HOOK_EVERY_CALL)
        profile_hook_put_in(thread);
    py_object *result = evaluate_plainly(thread, frame, throws);
    if (uses & HOOK_EVERY_CALL && profile_hook_put_in(thread))
        calls_on_unseen_leave(frame);
    if (may_be_watched && frame_has_ended(frame))
        watch_on_leave(frame, result);
    return result;
}

static const char *add_use(enum hook_use use) {
    if (!uses && front_evaluator() != py._PyEval_EvalFrameDefault && front_evaluator() != our_evaluator())
        return "another frame evaluator, a debugger's or torch.compile's, never left the job's Python; under "
               "Python 3.12 or later gputap can work beside it";
    uses |= use;
    step_in();
    /* One without a frame may be half made. It gets the hook with its first call. */
    for (py_thread *thread = threads_first(); thread && use == HOOK_EVERY_CALL;
         thread = py.PyThreadState_Next(thread))
        if (thread_innermost_frame(thread))
            profile_hook_put_in(thread);
    return NULL;
}

static void remove_use(enum hook_use use) {
    uses &= ~use;
    for (py_thread *thread = threads_first(); thread && use == HOOK_EVERY_CALL;
         thread = py.PyThreadState_Next(thread))
        profile_hook_take_out(thread);
    if (!uses)
        step_out();
}

static void select_code(py_object *code, bool selected) {
    (void)code, (void)selected;
}

static bool are_displaced(void) {
    return !threads_stepped_aside && front_evaluator() == py._PyEval_EvalFrameDefault;
}

const struct python_hooks evaluator_hooks = {add_use, remove_use, select_code, are_displaced};
