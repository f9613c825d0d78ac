// Plays the scene that each line of input names, on a new thread of that name, and then prints "done". The
// threads stay, so that their totals can be read.

#include <csignal>
#include <cstring>
#include <iostream>
#include <map>
#include <mutex>
#include <semaphore.h>
#include <sys/mman.h>
#include <thread>
#include <unistd.h>
#ifndef STATIC
#include <dlfcn.h>
#endif

// With the statement after each call, no frame is inlined, cloned or left by a jump.
#define FRAME __attribute__((noipa))
#define AFTER_CALL asm volatile("")

namespace scenes {

constexpr long MS = 1000000, TURNS = 20000;
std::string argument;
sem_t finished, ping, pong;

long cpu_ns() {
    timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000 * MS + now.tv_nsec;
}

#define FOR_CPU_MS(count) for (long end_ns = cpu_ns() + (count)*MS; cpu_ns() < end_ns;)

template <class Work> void start(const std::string &name, Work work) {
    std::thread([=] {
        pthread_setname_np(pthread_self(), name.c_str());
        work();
        sem_post(&finished);
        for (;;)
            pause();
    }).detach();
}

void await_one() {
    while (sem_wait(&finished) < 0)
        ;
}

FRAME void spin(long turns) {
    for (long i = 0, product = 3; i < turns; i++)
        asm volatile("imul %0, %0" : "+r"(product));
}

template <int Parts> FRAME void work() {
    spin(Parts * TURNS);
    AFTER_CALL;
}

FRAME void shares() {
    FOR_CPU_MS(600) {
        work<3>();
        work<1>();
    }
}

FRAME void brief() {
    FOR_CPU_MS(100) spin(TURNS);
}

FRAME int compare(const void *, const void *) {
    spin(TURNS);
    return 0;
}

FRAME void callback() {
    int numbers[16] = {};
    FOR_CPU_MS(80) qsort(numbers, 16, sizeof *numbers, compare);
}

FRAME void vdso() {
    timespec now;
    FOR_CPU_MS(80) for (int i = 0; i < 5000; i++) clock_gettime(CLOCK_MONOTONIC, &now);
}

FRAME void kernel() {
    FOR_CPU_MS(80)
    munmap(mmap(nullptr, 1 << 20, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0), 1 << 20);
}

FRAME void handler(int) {
    brief();
    AFTER_CALL;
}

FRAME void signalled() {
    signal(SIGUSR1, handler);
    raise(SIGUSR1);
    AFTER_CALL;
}

FRAME void descend(int kibibytes) {
    char room[1000];
    asm volatile("" : : "r"(room) : "memory");
    if (kibibytes)
        descend(kibibytes - 1);
    else
        brief();
    AFTER_CALL;
}

// Counts %rdi down. It keeps no frame pointer, and has no rules.
FRAME void generated() {
    static const unsigned char code[] = {0x31, 0xed, 0x48, 0xff, 0xcf, 0x75, 0xfb, 0xc3};
    static const unsigned char wrapper[] = {0x55, 0xe8, 0x02, 0, 0, 0, 0x5d, 0xc3};
    void *page = mmap(nullptr, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(mempcpy(page, wrapper, sizeof wrapper), code, sizeof code);
    FOR_CPU_MS(80) reinterpret_cast<void (*)(long)>(page)(10 * TURNS);
}

#ifndef STATIC
FRAME void plugin() {
    static void *library;
    if (library)
        dlclose(library);
    library = dlopen(argument.c_str(), RTLD_NOW);
    auto enter = reinterpret_cast<void (*)(long)>(dlsym(library, "plugin_enter"));
    FOR_CPU_MS(100) enter(10 * TURNS);
    // Its last samples are named while it is still there.
    usleep(100000);
}
#endif

FRAME void nap(long microseconds) {
    char room[200];
    asm volatile("" : : "r"(room) : "memory");
    usleep(microseconds);
    AFTER_CALL;
}

FRAME void naps() {
    for (int i = 0; i < 4; i++)
        nap(50000);
}

FRAME void blinks() {
    for (int i = 0; i < 600; i++)
        nap(300);
}

FRAME void take(std::mutex &lock) {
    lock.lock();
    lock.unlock();
    AFTER_CALL;
}

FRAME void locks() {
    static std::mutex lock;
    lock.lock();
    start("locked_out", [] { take(lock); });
    nap(200000);
    lock.unlock();
    await_one();
}

void stay_on_this_core() {
    cpu_set_t core;
    CPU_ZERO(&core);
    CPU_SET(sched_getcpu(), &core);
    sched_setaffinity(0, sizeof core, &core);
}

FRAME void rivals() {
    stay_on_this_core();
    start("rival", [] { FOR_CPU_MS(250) spin(TURNS); });
    FOR_CPU_MS(250) spin(TURNS);
    await_one();
}

// The two threads wake each other as fast as they can.
FRAME void chatter() {
    long rounds = std::stol(argument);
    stay_on_this_core();
    start("echo", [=] {
        for (long i = 0; i < rounds; i++)
            sem_wait(&ping), sem_post(&pong);
    });
    for (long i = 0; i < rounds; i++)
        sem_post(&ping), sem_wait(&pong);
    await_one();
}

FRAME void crowd() {
    int count = std::stoi(argument);
    for (int i = 0; i < count; i++)
        start("idler", [] {});
    while (count--)
        await_one();
}

FRAME void mayflies() {
    for (int i = 0; i < 1500; i++)
        std::thread(spin, 8 * TURNS).join();
}

const std::map<std::string, void (*)()> by_name = {
    {"shares", shares},
    {"brief", brief},
    {"callback", callback},
    {"vdso", vdso},
    {"kernel", kernel},
    {"signalled", signalled},
    {"deep", [] { descend(50); }},
    {"too_deep", [] { descend(100); }},
    {"generated", generated},
#ifndef STATIC
    {"plugin", plugin},
#endif
    {"naps", naps},
    {"blinks", blinks},
    {"locks", locks},
    {"rivals", rivals},
    {"chatter", chatter},
    {"crowd", crowd},
    {"mayflies", mayflies},
};

} // namespace scenes

int main() {
    static sem_t done;
    std::cout << "ready" << std::endl;
    for (std::string line; std::getline(std::cin, line);) {
        std::string name = line.substr(0, line.find(' '));
        scenes::argument = line.substr(line.find(' ') + 1);
        std::thread([name] {
            pthread_setname_np(pthread_self(), name.c_str());
            scenes::by_name.at(name)();
            sem_post(&done);
            for (;;)
                pause();
        }).detach();
        while (sem_wait(&done) < 0)
            ;
        std::cout << "done" << std::endl;
    }
    _exit(0);
}
