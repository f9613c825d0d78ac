// CUDA jobs that are hard to attach to. Each checks its results, and exits with 1 on any error.
// Usage: awkward THREADS. It prints "ready", then answers each line of input until that closes.
#include <execinfo.h>
#include <signal.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <iostream>
#include <string>
#include <thread>
#include <vector>

namespace {

constexpr int GRAPH_KERNELS = 50, EAGER_KERNELS = 5, LANES = 24;

void check(cudaError_t status, const char *call) {
    if (status == cudaSuccess)
        return;
    fprintf(stderr, "%s: %s\n", call, cudaGetErrorString(status));
    _exit(1);
}
#define CHECK(call) check(call, #call)

void show_crash(int) {
    void *frames[24];
    backtrace_symbols_fd(frames, backtrace(frames, 24), STDERR_FILENO);
    _exit(1);
}

__global__ void count_up(unsigned *counters) {
    counters[threadIdx.x]++;
}

__global__ void run_until(volatile int *released) {
    while (!*released) {
    }
}

std::atomic<long> steps;

struct Lane {
    cudaStream_t stream;
    cudaGraphExec_t graph = nullptr;
    unsigned *counters, *result, expected = 0;

    Lane() {
        CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
        CHECK(cudaMalloc(&counters, 128));
        CHECK(cudaMemsetAsync(counters, 0, 128, stream));
        CHECK(cudaMallocHost(&result, 128));
        begin_capture(cudaStreamCaptureModeGlobal);
        end_capture();
        step();
    }

    void launch(int count) {
        for (int i = 0; i < count; i++)
            count_up<<<1, 32, 0, stream>>>(counters);
        CHECK(cudaGetLastError());
    }

    void begin_capture(cudaStreamCaptureMode mode) {
        CHECK(cudaStreamBeginCapture(stream, mode));
        launch(GRAPH_KERNELS / 2);
    }

    void end_capture() {
        cudaGraph_t captured;
        launch(GRAPH_KERNELS / 2);
        CHECK(cudaStreamEndCapture(stream, &captured));
        if (graph)
            CHECK(cudaGraphExecDestroy(graph));
        CHECK(cudaGraphInstantiateWithFlags(&graph, captured, 0));
        CHECK(cudaGraphDestroy(captured));
    }

    void step() {
        CHECK(cudaGraphLaunch(graph, stream));
        launch(EAGER_KERNELS);
        CHECK(cudaMemcpyAsync(result, counters, 128, cudaMemcpyDeviceToHost, stream));
        CHECK(cudaStreamSynchronize(stream));
        expected += GRAPH_KERNELS + EAGER_KERNELS;
        check(result[7] == expected ? cudaSuccess : cudaErrorAssert, "the result");
        steps++;
    }
};

// Threads that sleep for long are the ones that enter CUDA unannounced, in the middle of a detach.
void wake_at_random(Lane *lane, unsigned number) {
    unsigned longest_us = number < 4 ? 100 : number < 12 ? 20000 : 300000;
    for (unsigned random = number;;) {
        usleep(rand_r(&random) % longest_us);
        if (number == LANES - 1)
            std::thread(&Lane::step, lane).join();
        else
            lane->step();
    }
}

} // namespace

// THREADS lanes run by themselves, and one more runs on command.
int main(int, char **argv) {
    signal(SIGSEGV, show_crash);
    CHECK(cudaSetDeviceFlags(cudaDeviceScheduleBlockingSync));
    int *released;
    CHECK(cudaMallocHost(&released, sizeof *released));
    *released = 1;
    run_until<<<1, 1>>>(released); // loading it later would wait for the whole device
    Lane &own = *new Lane;
    std::vector<Lane *> others(atoi(argv[1]));
    for (Lane *&lane : others)
        lane = new Lane;
    for (unsigned i = 0; i < others.size(); i++)
        std::thread(wake_at_random, others[i], i + 1).detach();
    std::cout << "ready" << std::endl;
    for (std::string command; std::getline(std::cin, command);) {
        if (command == "step") {
            own.step();
        } else if (command == "begin-capture") {
            own.begin_capture(others.empty() ? cudaStreamCaptureModeGlobal
                                             : cudaStreamCaptureModeThreadLocal);
        } else if (command == "add-to-capture") {
            run_until<<<1, 1, 0, own.stream>>>(released);
        } else if (command == "end-capture") {
            own.end_capture();
        } else if (command == "begin-endless") {
            *released = 0;
            run_until<<<1, 1, 0, own.stream>>>(released);
        } else if (command == "end-endless") {
            *released = 1;
        } else if (command == "million") {
            own.launch(1000000);
            own.expected += 1000000;
            own.step();
        } else if (command == "exit") {
            own.step();
            exit(7);
        }
        std::cout << "ok " << steps << std::endl;
    }
    _exit(0);
}
