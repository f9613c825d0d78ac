/* Activities that block in a system call, which must neither fail nor return early or short. */

#include "hammer.h"

#include <errno.h>
#include <linux/futex.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>

#define WAIT_MS 7
#define WAIT_NS (WAIT_MS * 1000000L)
#define BIG_WRITE_WORDS (1 << 17)

static int number_pipe[2], big_pipe[2], big_socket[2], epoll_fd, listener;
static struct sockaddr_un listener_address = {.sun_family = AF_UNIX};
static socklen_t listener_address_size = sizeof listener_address;

static int64_t now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000L + now.tv_nsec;
}

#define CHECK_TIMES_OUT(condition)             \
    do {                                       \
        int64_t began_ns = now_ns();           \
        CHECK(condition);                      \
        CHECK(now_ns() - began_ns >= WAIT_NS); \
    } while (0)

static void wait_in_nanosleep(void) {
    CHECK_TIMES_OUT(nanosleep(&(struct timespec){.tv_nsec = WAIT_NS}, NULL) == 0);
}

static void wait_in_poll(void) {
    CHECK_TIMES_OUT(poll(NULL, 0, WAIT_MS) == 0);
}

static void wait_in_select(void) {
    CHECK_TIMES_OUT(select(0, NULL, NULL, NULL, &(struct timeval){.tv_usec = WAIT_MS * 1000}) == 0);
}

static void prepare_epoll(void) {
    epoll_fd = epoll_create1(0);
}

static void wait_in_epoll(void) {
    CHECK_TIMES_OUT(epoll_wait(epoll_fd, &(struct epoll_event){0}, 1, WAIT_MS) == 0);
}

static void wait_in_futex(void) {
    uint32_t word = 0;
    struct timespec timeout = {.tv_nsec = WAIT_NS};
    CHECK_TIMES_OUT(syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, 0, &timeout) < 0 && errno == ETIMEDOUT);
}

static void write_number(void) {
    static uint64_t number;
    usleep(WAIT_MS * 1000);
    CHECK(write(number_pipe[1], &number, sizeof number) == sizeof number);
    number++;
}

static void prepare_read(void) {
    CHECK(pipe(number_pipe) == 0);
    start_peer(write_number);
}

static void wait_in_read(void) {
    static uint64_t expected;
    uint64_t number;
    CHECK(read(number_pipe[0], &number, sizeof number) == sizeof number && number == expected++);
}

static void connect_once(void) {
    usleep(WAIT_MS * 1000);
    int fd = socket(AF_UNIX, SOCK_STREAM, 0);
    CHECK(connect(fd, &listener_address, listener_address_size) == 0);
    close(fd);
}

static void prepare_accept(void) {
    listener = socket(AF_UNIX, SOCK_STREAM, 0);
    /* Given only a family, the kernel picks a free name. */
    CHECK(bind(listener, &listener_address, sizeof(sa_family_t)) == 0 && listen(listener, 4) == 0);
    CHECK(getsockname(listener, &listener_address, &listener_address_size) == 0);
    start_peer(connect_once);
}

static void wait_in_accept(void) {
    CHECK(close(accept(listener, NULL, NULL)) == 0);
}

/* A peer's half of a big write: every word must arrive once, in order. */
static void drain(int fd) {
    static uint64_t words[BIG_WRITE_WORDS], expected;
    for (size_t done = 0; done < sizeof words; usleep(100)) {
        ssize_t got = read(fd, (char *)words + done, sizeof words - done);
        CHECK(got > 0);
        done += got;
    }
    for (size_t i = 0; i < BIG_WRITE_WORDS; i++)
        CHECK(words[i] == expected++);
}

struct numbered_words {
    uint64_t words[BIG_WRITE_WORDS], next;
};

static const uint64_t *refill(struct numbered_words *block) {
    for (size_t i = 0; i < BIG_WRITE_WORDS; i++)
        block->words[i] = block->next++;
    return block->words;
}

static void drain_pipe(void) {
    drain(big_pipe[0]);
}

static void prepare_write(void) {
    CHECK(pipe(big_pipe) == 0);
    start_peer(drain_pipe);
}

static void wait_in_write(void) {
    static struct numbered_words block;
    CHECK(write(big_pipe[1], refill(&block), sizeof block.words) == sizeof block.words);
}

static void drain_socket(void) {
    drain(big_socket[0]);
}

static void prepare_send(void) {
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, big_socket) == 0);
    start_peer(drain_socket);
}

static void wait_in_send(void) {
    static struct numbered_words block;
    CHECK(send(big_socket[1], refill(&block), sizeof block.words, 0) == sizeof block.words);
}

const struct activity waiting_activities[] = {
    {"nanosleep", NULL, wait_in_nanosleep},
    {"poll", NULL, wait_in_poll},
    {"select", NULL, wait_in_select},
    {"epoll_wait", prepare_epoll, wait_in_epoll},
    {"futex", NULL, wait_in_futex},
    {"read", prepare_read, wait_in_read},
    {"accept", prepare_accept, wait_in_accept},
    {"write", prepare_write, wait_in_write},
    {"send", prepare_send, wait_in_send},
    {0},
};
