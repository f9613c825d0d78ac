// A C++ job with threads, futures and exceptions. It checks its results until its input closes.

#include <atomic>
#include <future>
#include <iostream>
#include <limits>
#include <numeric>
#include <stdexcept>
#include <thread>
#include <vector>

namespace {

std::atomic<bool> running{true};

bool step_is_right() {
    std::vector<long> values(10000);
    std::iota(values.begin(), values.end(), 1);
    auto sum =
        std::async(std::launch::async, [&] { return std::accumulate(values.begin(), values.end(), 0L); });
    try {
        values.at(values.size()) = 0;
    } catch (const std::out_of_range &) {
        return sum.get() == 50005000;
    }
    return false;
}

bool simulate() {
    for (; running; std::this_thread::sleep_for(std::chrono::milliseconds(1)))
        if (!step_is_right())
            return false;
    return true;
}

} // namespace

int main() {
    auto all_right = std::async(std::launch::async, simulate);
    std::cout << "ready" << std::endl;
    std::cin.ignore(std::numeric_limits<std::streamsize>::max());
    running = false;
    return all_right.get() ? 0 : 1;
}
