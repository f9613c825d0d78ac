#include "analyze/cluster/wait_marks.h"

#include "base/text.h"

struct mark {
    const char *text;
    enum stand_kind kind;
};

/* How the files of libraries' frames begin. */
static const struct mark library_marks[] = {
    {"torch/distributed/elastic/", STAND_IDLE},
    {"torch/distributed/launch", STAND_IDLE},
    {"torch/distributed/run.py", STAND_IDLE},
    {"torch/distributed/rpc/", STAND_IDLE},
    {"torch/distributed/", STAND_COLLECTIVE},
    {"torch/nn/parallel/distributed.py", STAND_COLLECTIVE},
    {"deepspeed/comm/", STAND_COLLECTIVE},
    {"horovod/torch/mpi_ops.py", STAND_COLLECTIVE},
    {"torch/autograd/", STAND_BACKWARD},
    {"torch/cuda/", STAND_GPU},
    {0},
};

/* These count however far out they are. */
static const struct mark outer_marks[] = {
    {"torch/utils/data/_utils/worker.py", STAND_IDLE},
    {"torch/utils/data/dataloader.py", STAND_DATA},
    {"torch/nn/modules/module.py", STAND_MODEL},
    {0},
};

/* In a line of the user's that calls native code. */
static const struct mark line_marks[] = {
    {".wait()", STAND_COLLECTIVE},
    {".Barrier(", STAND_COLLECTIVE},
    {"llreduce(", STAND_COLLECTIVE},
    {".item()", STAND_GPU},
    {".cpu()", STAND_GPU},
    {".tolist()", STAND_GPU},
    {".acquire(", STAND_LOCK},
    {".accept(", STAND_IDLE},
    {".recv(", STAND_IDLE},
    {".get(", STAND_IDLE},
    {"input(", STAND_IDLE},
    {"stdin", STAND_IDLE},
    {0},
};

/* In the names of native functions. */
static const struct mark native_marks[] = {
    {"c10d::", STAND_COLLECTIVE},
    {"gloo::", STAND_COLLECTIVE},
    {"ncclGroupEnd", STAND_COLLECTIVE},
    {"MPI_All", STAND_COLLECTIVE},
    {"MPI_Barrier", STAND_COLLECTIVE},
    {"MPI_Wait", STAND_COLLECTIVE},
    {"MPI_Recv", STAND_RECEIVE},
    {"MPI_Bcast", STAND_RECEIVE},
    {"StreamSynchronize", STAND_GPU},
    {"EventSynchronize", STAND_GPU},
    {"DeviceSynchronize", STAND_GPU},
    {"cuCtxSynchronize", STAND_GPU},
    {"cuMemcpy", STAND_GPU},
    {"cudaMemcpy", STAND_GPU},
    {"hipMemcpy", STAND_GPU},
    {0},
};

/* STAND_WORKING if none fits. */
static enum stand_kind find_mark(const struct mark *marks, const char *text, bool at_start) {
    for (; text && marks->text; marks++)
        if (at_start ? text_starts_with(text, marks->text) : strstr(text, marks->text) != NULL)
            return marks->kind;
    return STAND_WORKING;
}

enum stand_kind wait_by_native(const struct native_node *node) {
    enum stand_kind kind = STAND_WORKING;
    for (; node && !kind && node->row.kind != NATIVE_FRAME_PYTHON; node = node->parent)
        kind = find_mark(native_marks, node->code.function, false);
    return kind;
}

static bool only_receives(const char *function) {
    return strstr(function, "broadcast") || strstr(function, "recv") || text_starts_with(function, "scatter");
}

enum stand_kind wait_by_library(const struct stack_node *stack) {
    for (const struct stack_node *node = stack; node && node != stack->user; node = node->parent) {
        const char *file = library_relative_path(node->code.file);
        enum stand_kind kind = find_mark(library_marks, file, true);
        if (kind || find_mark(outer_marks, file, true))
            return kind == STAND_COLLECTIVE && only_receives(node->code.function) ? STAND_RECEIVE : kind;
    }
    return STAND_WORKING;
}

enum stand_kind wait_by_outer(const struct stack_node *node) {
    enum stand_kind kind = STAND_WORKING;
    for (; node && !kind; node = node->parent)
        kind = find_mark(outer_marks, library_relative_path(node->code.file), true);
    return kind;
}

enum stand_kind wait_by_line(const char *line) {
    line += strspn(line, " \t");
    if (text_starts_with(line, "with ") && !strchr(line, '('))
        return STAND_LOCK;
    return strstr(line, "sleep(") ? STAND_WORKING : find_mark(line_marks, line, false);
}
