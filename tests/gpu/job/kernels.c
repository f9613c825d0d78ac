/* The job's GPU work. */

#include "job.h"

#include <stdlib.h>
#include <string.h>

#define GRID ((struct dimensions){128, 2, 3})
#define BLOCK ((struct dimensions){64, 4, 2})
#define DYNAMIC_SHARED_BYTES 4096
#define STREAM 7
#define EXTENT extent_of(GRID, BLOCK, DYNAMIC_SHARED_BYTES)

const struct kernel scale_kernel = {"_Z5scaleIfEvPT_i", 40, 512, 20 * MICROSECOND_NS};
static const struct kernel node_kernel = {"graph_node", 16, 0, 500 * MICROSECOND_NS};

static _Thread_local uint64_t sum;
static _Thread_local struct graph *graph;

static void enqueue(const struct kernel *kernel, long count) {
    for (long i = 0; i < count; i++)
        CHECK(cudaLaunchKernel(kernel, GRID, BLOCK, (void *[]){&sum}, DYNAMIC_SHARED_BYTES, STREAM) == 0);
}

void launch(const struct kernel *kernel, long count) {
    sum = 0;
    enqueue(kernel, count);
    CHECK(sum == count * EXTENT);
}

void launch_through_driver(long count) {
    sum = 0;
    for (long i = 0; i < count; i++)
        CHECK(DRIVER(cuLaunchKernel)(&scale_kernel, 1, 1, 1, 1, 1, 1, 0, STREAM, (void *[]){&sum}) == 0);
    CHECK(sum == count * extent_of((struct dimensions){1, 1, 1}, (struct dimensions){1, 1, 1}, 0));
}

void begin_capture(void) {
    CHECK(!graph || DRIVER(cuGraphExecDestroy)(graph) == 0);
    CHECK(cudaStreamBeginCapture() == 0);
    enqueue(&node_kernel, GRAPH_KERNELS / 2);
}

void add_to_capture(void) {
    enqueue(&node_kernel, 1);
}

void end_capture(void) {
    enqueue(&node_kernel, GRAPH_KERNELS / 2);
    CHECK(cudaStreamEndCapture(&graph) == 0);
}

void replay(long count) {
    if (!graph) {
        begin_capture();
        end_capture();
    }
    sum = 0;
    for (long i = 0; i < count; i++)
        CHECK(cudaGraphLaunch(graph) == 0);
    CHECK(sum == count * GRAPH_KERNELS * EXTENT);
}

uint64_t move_memory(size_t bytes) {
    void *device, *too_much = &device;
    CHECK(cudaMalloc(&too_much, 2 * CARD_MEMORY_BYTES) == ERROR_OUT_OF_MEMORY);
    CHECK(cudaMalloc(&device, 2 * bytes) == 0);
    char *host = calloc(bytes, 1), *second_half = (char *)device + bytes;
    CHECK(cudaMemcpy(device, host, bytes, HOST_TO_DEVICE) == 0);
    CHECK(cudaMemset(device, 'x', bytes / 2) == 0);
    CHECK(cudaMemcpyPeer(second_half, 1, device, 0, bytes / 4) == 0);
    CHECK(cudaMemcpy(host, second_half, bytes / 8, DEVICE_TO_HOST) == 0);
    CHECK(strspn(host, "x") == bytes / 8);
    CHECK(cudaFree(device) == 0);
    free(host);
    return WORD(device);
}
