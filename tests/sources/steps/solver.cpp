/* Runs as many iterations as each line of input says, and prints when each began. "hot" spins instead. */

#include <chrono>
#include <cstdio>
#include <iostream>
#include <stdexcept>
#include <string>
#include <thread>

extern "C" int relax_grid(int value);

static long long now_ns() {
    return std::chrono::steady_clock::now().time_since_epoch().count();
}

namespace physics {

struct Solver {
    int value = 0;

    /* Every other call throws through the function that is watched. */
    __attribute__((noipa)) void advance(int iteration) {
        value = relax_grid(value);
        if (iteration % 2)
            throw std::runtime_error("odd");
    }
    __attribute__((noipa)) void advance(double) {}
    __attribute__((noipa)) void touch() {}
};

} // namespace physics

static void iterate(physics::Solver &solver, int count) {
    for (int i = 0; i < count; i++) {
        long long before_ns = now_ns();
        try {
            solver.advance(i);
        } catch (const std::runtime_error &) {
            std::puts("caught");
        }
        std::printf("called %lld %lld\n", before_ns, now_ns());
        std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
}

static void serve() {
    physics::Solver solver;
    solver.advance(0.0);
    std::puts("ready");
    for (std::string line; std::getline(std::cin, line); std::printf("done %d\n", solver.value)) {
        for (int i = 0; line == "hot" && i < 20000; i++)
            solver.touch();
        if (line != "hot")
            iterate(solver, std::stoi(line));
    }
}

int main() {
    std::setvbuf(stdout, nullptr, _IOLBF, 0);
    std::thread(serve).join();
}
