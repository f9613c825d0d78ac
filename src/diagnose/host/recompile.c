/* A just-in-time compiler runs after the job has warmed up. */

#include "diagnose/host/delay.h"

#define MIN_PERCENT 5
#define WARM_UP_STEPS 2

static const struct compiler {
    const char *file, *name, *advice;
} compilers[] = {
    {"torch/_dynamo/", "`torch.compile`",
     "Run with `TORCH_LOGS=recompiles` to see which guard fails. If shapes vary, pass `dynamic=True`, mark "
     "the dimension with `torch._dynamo.mark_dynamic`, or pad to a few sizes. Pass Python numbers that "
     "change as tensors, and call `torch.compile` once, outside the loop."},
    {"torch/_inductor/cudagraph_trees.py", "`torch.compile`",
     "It records a CUDA graph for each new shape. Pad inputs to a few sizes, or compile without CUDA "
     "graphs."},
    {"jax/", "JAX",
     "Set `JAX_EXPLAIN_CACHE_MISSES=1` to see why. Pad inputs to a few shapes, keep static arguments "
     "constant, and call `jax.jit` once, outside the loop."},
    {"triton/", "Triton",
     "Each new `tl.constexpr` value or autotune `key` is compiled and tuned anew. Round those to a few "
     "values, such as powers of two, and pass sizes that vary as plain arguments."},
    {"tensorflow/", "`tf.function`",
     "Give it an `input_signature` or `reduce_retracing=True`, and pass tensors for Python numbers."},
    {NULL, "A just-in-time compiler",
     "Compiled code is cached by shapes, types and constants. Keep those to a few values, by padding if need "
     "be, and build each function once, outside the loop."},
};

static const struct compiler *find_compiler(const struct delay *delay) {
    const struct compiler *compiler = compilers;
    if (strstr(delay_main_name(delay, SIDE_OWN) ?: "", "dynamo"))
        return compiler;
    while (compiler->file && delay_below(delay, compiler->file, "") < delay->total_ns / 3)
        compiler++;
    return compiler;
}

/* Whether it stopped compiling early, and then ran on without. */
static bool is_warm_up(const struct delay *delay) {
    const struct analysis *analysis = delay->analysis;
    int64_t end_ns = 0;
    for (EACH_ROW(const struct host_episode_row, row, &analysis->summary.tables[TABLE_HOST_EPISODES]))
        end_ns = row->cause == DELAY_COMPILING ? MAX(end_ns, row->end_ns) : end_ns;
    const struct step_view *view = &analysis->steps;
    if (view->steps.count < WARM_UP_STEPS + MIN_STEPS_TO_JUDGE)
        return !view->steps.count && delay->worst->delay_ns > delay->total_ns / 10 * 9 &&
               analysis->process->end_ns - end_ns > delay->span_ns / 5;
    return end_ns <= view->steps.items[WARM_UP_STEPS].row->start_ns;
}

static void inspect(const struct analysis *analysis, struct findings *findings) {
    struct delay delay = delay_of(analysis, DELAY_COMPILING);
    if (!delay.worst || !delay_matters(&delay, delay.total_ns, MIN_PERCENT) || is_warm_up(&delay))
        return;
    const struct compiler *compiler = find_compiler(&delay);
    struct finding finding = delay_finding(
        &delay, must_format("%s keeps compiling, while %s waits", compiler->name, delay_victim(&delay)),
        must_format("%s If the job has only just started, this is its warm-up: record again later.",
                    compiler->advice));
    delay_blame(&finding, &delay, SIDE_OWN, "of compiling was set off");
    delay_report(findings, &recompile_rule, &finding, &delay, "stretches of compiling");
}

const struct rule recompile_rule = {.name = "recompile", .inspect = inspect};
