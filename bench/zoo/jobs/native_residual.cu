// A solver that reads its residual from the GPU after every sweep. The twin reads it once a step.
// It keeps the pace that pace.py does.

#include <algorithm>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <string>

constexpr int CELLS = 1 << 23, THREADS = 256, SWEEPS = 64;
constexpr int WARM_UP_STEPS = 5, BLOCKS = 5, STEPS_IN_BLOCK = 40;

__global__ void sweep(const float *from, float *to, float *residual) {
    int cell = blockIdx.x * THREADS + threadIdx.x;
    to[cell] = (from[(cell + 1) % CELLS] + from[(cell + CELLS - 1) % CELLS]) / 2 + 1;
    if (cell == 0)
        *residual = to[0] - from[0];
}

extern "C" __attribute__((noinline)) void solve(float *from, float *to, float *residual, bool is_healthy) {
    for (int done = 1; done <= SWEEPS; done++) {
        sweep<<<CELLS / THREADS, THREADS>>>(from, to, residual);
        std::swap(from, to);
        float on_host;
        if ((done == SWEEPS || !is_healthy) &&
            cudaMemcpy(&on_host, residual, sizeof on_host, cudaMemcpyDeviceToHost) != cudaSuccess)
            exit(1);
    }
}

int main() {
    const char *variant = getenv("ZOO_VARIANT"), *folder = getenv("ZOO_FOLDER");
    bool is_healthy = variant && std::string(variant) == "healthy";
    float *cells;
    cudaMalloc(&cells, (2 * CELLS + 1) * sizeof *cells);
    cudaMemset(cells, 0, (2 * CELLS + 1) * sizeof *cells);
    auto mean_step_ns = [&](int steps) {
        auto start = std::chrono::steady_clock::now();
        for (int step = 0; step < steps; step++)
            solve(cells, cells + CELLS, cells + 2 * CELLS, is_healthy);
        return (long)std::chrono::nanoseconds(std::chrono::steady_clock::now() - start).count() / steps;
    };
    if (folder) {
        mean_step_ns(WARM_UP_STEPS);
        raise(SIGSTOP);
        mean_step_ns(STEPS_IN_BLOCK);
        std::string times = std::string(folder) + "/times";
        FILE *draft = fopen((times + ".draft").c_str(), "w");
        for (int block = 0; block < BLOCKS; block++)
            fprintf(draft, "%c%ld", block ? ',' : '[', mean_step_ns(STEPS_IN_BLOCK));
        fputs("]", draft);
        fclose(draft);
        rename((times + ".draft").c_str(), (times + ".json").c_str());
    }
    for (;;)
        mean_step_ns(1);
}
