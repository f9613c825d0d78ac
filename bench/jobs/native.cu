// A self-checking, multi-threaded CUDA program to attach to. protocol.py lists its commands.
// Build: nvcc native.cu -o native
// Usage: native [--threads N] [--step-log FILE] [--paused]
#include <dlfcn.h>
#include <fcntl.h>
#include <time.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <iostream>
#include <memory>
#include <mutex>
#include <shared_mutex>
#include <sstream>
#include <string>
#include <thread>
#include <vector>

namespace {

constexpr int BLOCKS = 4, BLOCK_THREADS = 64, CELLS = BLOCKS * BLOCK_THREADS;
constexpr int EAGER_KERNELS = 32, GRAPH_KERNELS = 96;
constexpr int PERIOD = 4, RECAPTURE_EVERY = 64, ALLOCATE_EVERY = 128;
constexpr auto RARE_INTERVAL = std::chrono::seconds(2);

using Cells = std::array<uint32_t, CELLS>;

[[noreturn]] void die(const char *what, const char *why) {
    fprintf(stderr, "native: %s: %s\n", what, why);
    _exit(1);
}

void check(cudaError_t status, const char *call) {
    if (status != cudaSuccess)
        die(call, cudaGetErrorString(status));
}
#define CHECK(call) check(call, #call)

int64_t now_ns() {
    timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

// Depends on the order of the rounds, so a lost, repeated or reordered kernel changes the result.
__host__ __device__ uint32_t mixed(uint32_t value, uint32_t round) {
    value = (value ^ round) * 2654435761u;
    return value ^ (value >> 15);
}

__host__ __device__ uint32_t seeded(uint32_t cell, uint32_t phase) {
    return cell * PERIOD + phase + 1;
}

__global__ void seed_cells(uint32_t *cells, uint32_t phase) {
    uint32_t cell = blockIdx.x * blockDim.x + threadIdx.x;
    cells[cell] = seeded(cell, phase);
}

__global__ void mix_cells(uint32_t *cells, uint32_t round) {
    uint32_t cell = blockIdx.x * blockDim.x + threadIdx.x;
    cells[cell] = mixed(cells[cell], round);
}

Cells expected_cells(uint32_t phase, int rounds) {
    Cells cells;
    for (int cell = 0; cell < CELLS; cell++) {
        cells[cell] = seeded(cell, phase);
        for (int round = 0; round < rounds; round++)
            cells[cell] = mixed(cells[cell], round);
    }
    return cells;
}

// Captures share it. Allocation, which can synchronise the whole device, holds it alone.
std::shared_mutex capture_lock;

struct Launched {
    long kernels = 0, copies = 0;
};

// One thread's stream, graph and buffers. They last as long as the process.
class Lane {
  public:
    Launched launched;

    Lane() {
        for (int phase = 0; phase < PERIOD; phase++)
            expected[phase] = expected_cells(phase, EAGER_KERNELS + GRAPH_KERNELS);
        CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
        CHECK(cudaMalloc(&cells, sizeof(Cells)));
        CHECK(cudaMallocHost(&result, sizeof(Cells)));
    }

    void step(long index) {
        uint32_t phase = index % PERIOD;
        seed_cells<<<BLOCKS, BLOCK_THREADS, 0, stream>>>(cells, phase);
        launch_rounds(0, EAGER_KERNELS);
        if (index % RECAPTURE_EVERY == 0)
            recapture();
        CHECK(cudaGraphLaunch(graph, stream));
        CHECK(cudaMemcpyAsync(result, cells, sizeof(Cells), cudaMemcpyDeviceToHost, stream));
        CHECK(cudaStreamSynchronize(stream));
        launched.kernels += 1 + EAGER_KERNELS + GRAPH_KERNELS;
        launched.copies += 1;
        if (*result != expected[phase])
            die("step", "the output differs from the reference");
        if (index % ALLOCATE_EVERY == 1)
            round_trip(phase);
    }

  private:
    std::array<Cells, PERIOD> expected;
    cudaStream_t stream = nullptr;
    cudaGraphExec_t graph = nullptr;
    uint32_t *cells = nullptr;
    Cells *result = nullptr;

    void launch_rounds(int first, int count) {
        for (int round = first; round < first + count; round++)
            mix_cells<<<BLOCKS, BLOCK_THREADS, 0, stream>>>(cells, round);
        CHECK(cudaGetLastError());
    }

    void recapture() {
        cudaGraph_t captured;
        {
            std::shared_lock<std::shared_mutex> no_allocation(capture_lock);
            // In the global mode, the other threads' waits for their own streams would be errors.
            CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal));
            launch_rounds(EAGER_KERNELS, GRAPH_KERNELS);
            CHECK(cudaStreamEndCapture(stream, &captured));
        }
        if (graph)
            CHECK(cudaGraphExecDestroy(graph));
        CHECK(cudaGraphInstantiateWithFlags(&graph, captured, 0));
        CHECK(cudaGraphDestroy(captured));
    }

    // Fresh memory and blocking copies, all on the default stream.
    void round_trip(uint32_t phase) {
        Cells host = expected_cells(phase, 0);
        {
            std::unique_lock<std::shared_mutex> no_capture(capture_lock);
            uint32_t *scratch;
            CHECK(cudaMalloc(&scratch, sizeof host));
            CHECK(cudaMemcpy(scratch, host.data(), sizeof host, cudaMemcpyHostToDevice));
            mix_cells<<<BLOCKS, BLOCK_THREADS>>>(scratch, 0);
            CHECK(cudaGetLastError());
            CHECK(cudaMemcpy(host.data(), scratch, sizeof host, cudaMemcpyDeviceToHost));
            CHECK(cudaFree(scratch));
        }
        launched.kernels += 1;
        launched.copies += 2;
        if (host != expected_cells(phase, 1))
            die("round trip", "the output differs from the reference");
    }
};

// The busy lanes and one rare lane, each on a thread that outlives pauses.
class Job {
  public:
    Job(int busy_lanes, int log_fd) : log_fd(log_fd) {
        for (int i = 0; i <= busy_lanes; i++) {
            lanes.push_back(std::make_unique<Lane>());
            // Step 0 captures and step 1 allocates: every kernel is loaded before threads run side by side.
            lanes.back()->step(0);
            lanes.back()->step(1);
        }
        for (int i = 0; i <= busy_lanes; i++)
            threads.emplace_back(&Job::obey, this, std::ref(*lanes[i]), i == busy_lanes);
    }

    ~Job() {
        pause();
        give(Order::EXIT);
        for (std::thread &thread : threads)
            thread.join();
    }

    void resume() {
        if (!running.exchange(true))
            give(Order::RUN);
    }

    void pause() {
        std::unique_lock<std::mutex> lock(mutex);
        running = false;
        changed.notify_all();
        changed.wait(lock, [&] { return unfinished == 0; });
    }

    Launched burst(long steps) {
        pause();
        for (auto &lane : lanes)
            lane->launched = {};
        burst_steps = steps;
        give(Order::BURST);
        pause();
        Launched total;
        for (auto &lane : lanes) {
            total.kernels += lane->launched.kernels;
            total.copies += lane->launched.copies;
        }
        return total;
    }

  private:
    enum class Order { RUN, BURST, EXIT };

    const int log_fd;
    std::vector<std::unique_ptr<Lane>> lanes;
    std::vector<std::thread> threads;
    std::atomic<bool> running{false};
    std::mutex mutex;
    std::condition_variable changed;
    Order order = Order::RUN;
    long orders_given = 0, burst_steps = 0;
    size_t unfinished = 0;

    void give(Order next) {
        std::lock_guard<std::mutex> lock(mutex);
        order = next;
        orders_given++;
        unfinished = threads.size();
        changed.notify_all();
    }

    void obey(Lane &lane, bool rare) {
        std::unique_lock<std::mutex> lock(mutex);
        for (long orders_done = 0;; orders_done++) {
            changed.wait(lock, [&] { return orders_given > orders_done; });
            Order current = order;
            if (current == Order::EXIT)
                return;
            lock.unlock();
            if (current == Order::BURST)
                run_burst(lane);
            else if (rare)
                run_rarely(lane);
            else
                run_and_log(lane);
            lock.lock();
            unfinished--;
            changed.notify_all();
        }
    }

    void run_burst(Lane &lane) {
        for (long index = 0; index < burst_steps; index++)
            lane.step(index);
    }

    void run_rarely(Lane &lane) {
        for (long index = 0; still_running_after(RARE_INTERVAL); index++)
            lane.step(index);
    }

    bool still_running_after(std::chrono::seconds interval) {
        std::unique_lock<std::mutex> lock(mutex);
        return !changed.wait_for(lock, interval, [&] { return !running; });
    }

    void run_and_log(Lane &lane) {
        int64_t start_ns = now_ns();
        for (long index = 0; running; index++) {
            lane.step(index);
            int64_t record[] = {start_ns, now_ns(), 0};
            if (write(log_fd, record, sizeof record) != sizeof record)
                die("step log", "cannot write");
            start_ns = record[1];
        }
    }
};

int start_bare_cupti(const std::string &helper_path, const std::string &cupti_path) {
    void *helper = dlopen(helper_path.c_str(), RTLD_NOW);
    void *start = helper ? dlsym(helper, "bare_cupti_start") : nullptr;
    if (!start)
        die("cupti", dlerror());
    return reinterpret_cast<int (*)(const char *)>(start)(cupti_path.c_str());
}

// Returns what follows `ok`.
std::string run_command(Job &job, const std::string &line) {
    std::istringstream words(line);
    std::string name, helper, cupti;
    long steps;
    words >> name;
    if (name == "burst" && words >> steps) {
        Launched launched = job.burst(steps);
        return std::to_string(launched.kernels) + " " + std::to_string(launched.copies);
    }
    if (name == "cupti" && words >> helper >> cupti)
        return std::to_string(start_bare_cupti(helper, cupti));
    if (name == "pause")
        job.pause();
    else if (name == "resume")
        job.resume();
    else
        die("unknown command", line.c_str());
    return "";
}

} // namespace

int main(int argc, char **argv) {
    int threads = 4;
    const char *step_log = "/dev/null";
    bool paused = false;
    for (int i = 1; i < argc; i++) {
        std::string option = argv[i];
        if (option == "--threads" && i + 1 < argc)
            threads = atoi(argv[++i]);
        else if (option == "--step-log" && i + 1 < argc)
            step_log = argv[++i];
        else if (option == "--paused")
            paused = true;
        else
            die("usage", "native [--threads N] [--step-log FILE] [--paused]");
    }
    if (threads < 1)
        die("--threads", "must be at least 1");
    int log_fd = open(step_log, O_WRONLY | O_CREAT | O_APPEND, 0644);
    if (log_fd < 0)
        die(step_log, "cannot open");

    Job job(threads, log_fd);
    std::cout << "ready" << std::endl;
    if (!paused)
        job.resume();
    for (std::string line; std::getline(std::cin, line);) {
        std::string answer = run_command(job, line);
        std::cout << "ok " << answer << std::endl;
    }
}
