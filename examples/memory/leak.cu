// A CUDA program that leaks a buffer in each step. It speaks as jobs.py does.
// Build: nvcc leak.cu -o leak. Usage: yes 100 | ./leak

#include <cstdio>
#include <cstdlib>

static const size_t COUNT = 700000;

static void check(cudaError_t result) {
    if (result != cudaSuccess) {
        fprintf(stderr, "%s\n", cudaGetErrorString(result));
        exit(1);
    }
}

__global__ void fill(float *values, size_t count) {
    size_t i = blockIdx.x * size_t(blockDim.x) + threadIdx.x;
    float value = float(i);
    for (int round = 0; round < 10000; round++)
        value = sqrtf(value + 1);
    if (i < count)
        values[i] = value;
}

__attribute__((noinline)) void decode_frame() {
    float *pixels;
    check(cudaMalloc(&pixels, 4 * COUNT * sizeof *pixels));
    fill<<<4 * COUNT / 256 + 1, 256>>>(pixels, 4 * COUNT);
    check(cudaFree(pixels));
}

__attribute__((noinline)) void score_frame() {
    float *scores; // never freed
    check(cudaMalloc(&scores, COUNT * sizeof *scores));
    fill<<<COUNT / 256 + 1, 256>>>(scores, COUNT);
    check(cudaDeviceSynchronize());
}

int main() {
    decode_frame();
    score_frame();
    puts("ready");
    fflush(stdout);
    for (int steps; scanf("%d", &steps) == 1;) {
        for (int step = 0; step < steps; step++) {
            decode_frame();
            score_frame();
        }
        puts("ok {}");
        fflush(stdout);
    }
}
