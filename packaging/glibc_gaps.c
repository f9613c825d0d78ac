/* What the packaged program and its libraries call, and glibc 2.28 lacks. The loader searches this library
 * after libc, so a glibc that has one of these uses its own. */

#include "base/clock.h"
#include "base/memory.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <gnu/libc-version.h>
#include <link.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/random.h>
#include <sys/syscall.h>
#include <unistd.h>

typedef void initializer(int argc, char **argv, char **environment);

/* Until 2.34 a program brought the code that runs its own constructors. One linked since leaves that to
 * glibc. */
__attribute__((constructor)) static void construct_program(int argc, char **argv, char **environment) {
    if (strverscmp(gnu_get_libc_version(), "2.34") >= 0)
        return;
    const struct link_map *program = _r_debug.r_map;
    Elf64_Addr tags[DT_NUM] = {0};
    for (const Elf64_Dyn *entry = program->l_ld; entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag < DT_NUM)
            tags[entry->d_tag] = entry->d_un.d_ptr;
    if (tags[DT_INIT])
        ((initializer *)(program->l_addr + tags[DT_INIT]))(argc, argv, environment);
    initializer *const *constructors = (initializer **)(program->l_addr + tags[DT_INIT_ARRAY]);
    for (size_t i = 0; i < tags[DT_INIT_ARRAYSZ] / sizeof *constructors; i++)
        constructors[i](argc, argv, environment);
}

char __libc_single_threaded;

pid_t gettid(void) {
    return (pid_t)syscall(SYS_gettid);
}

/* On x86-64 struct stat and struct stat64 are both the kernel's. */
#define STAT_FUNCTIONS(suffix)                                                                  \
    int fstatat##suffix(int dir_fd, const char *path, struct stat##suffix *status, int flags) { \
        return (int)syscall(SYS_newfstatat, dir_fd, path, status, flags);                       \
    }                                                                                           \
    int stat##suffix(const char *path, struct stat##suffix *status) {                           \
        return fstatat##suffix(AT_FDCWD, path, status, 0);                                      \
    }                                                                                           \
    int lstat##suffix(const char *path, struct stat##suffix *status) {                          \
        return fstatat##suffix(AT_FDCWD, path, status, AT_SYMLINK_NOFOLLOW);                    \
    }                                                                                           \
    int fstat##suffix(int fd, struct stat##suffix *status) {                                    \
        return (int)syscall(SYS_fstat, fd, status);                                             \
    }
STAT_FUNCTIONS()
STAT_FUNCTIONS(64)

void arc4random_buf(void *bytes, size_t size) {
    for (size_t done = 0; done < size;) {
        ssize_t got = getrandom((char *)bytes + done, size - done, 0);
        if (got < 0 && errno != EINTR)
            abort();
        done += MAX(got, 0);
    }
}

uint32_t arc4random(void) {
    uint32_t number;
    arc4random_buf(&number, sizeof number);
    return number;
}

const char *strerrorname_np(int number) {
    static const char *const names[] = {
#include "errno_names.inc"
    };
    return (size_t)number < COUNT_OF(names) ? names[number] : NULL;
}

/* The older waits know only the wall clock, so setting that clock back makes one under way longer. */
static struct timespec on_wall_clock(clockid_t clock, const struct timespec *deadline) {
    int64_t left_ns = deadline->tv_sec * SECOND_NS + deadline->tv_nsec - clock_read_ns(clock);
    return clock_to_timespec(clock_read_ns(CLOCK_REALTIME) + left_ns);
}

int pthread_cond_clockwait(pthread_cond_t *condition, pthread_mutex_t *mutex, clockid_t clock,
                           const struct timespec *deadline) {
    struct timespec until = on_wall_clock(clock, deadline);
    return pthread_cond_timedwait(condition, mutex, &until);
}

int sem_clockwait(sem_t *semaphore, clockid_t clock, const struct timespec *deadline) {
    struct timespec until = on_wall_clock(clock, deadline);
    return sem_timedwait(semaphore, &until);
}

struct object_search {
    uintptr_t address;
    struct dl_find_object *result;
};

static int match_object(struct dl_phdr_info *object, size_t size, void *context) {
    (void)size;
    struct object_search *search = context;
    bool holds_address = false;
    *search->result = (struct dl_find_object){0};
    for (const Elf64_Phdr *part = object->dlpi_phdr; part < object->dlpi_phdr + object->dlpi_phnum; part++) {
        uintptr_t start = object->dlpi_addr + part->p_vaddr;
        holds_address |= part->p_type == PT_LOAD && search->address - start < part->p_memsz;
        if (part->p_type == PT_GNU_EH_FRAME)
            search->result->dlfo_eh_frame = (void *)start;
    }
    return holds_address;
}

/* For libgcc's unwinder, which reads only dlfo_eh_frame. */
int _dl_find_object(void *address, struct dl_find_object *result) {
    return dl_iterate_phdr(match_object, &(struct object_search){(uintptr_t)address, result}) ? 0 : -1;
}

/* These had two underscores in front. */
#define RENAMED(name) __asm__(".globl " name "\n.type " name ", @function\n" name ": jmp __" name "@PLT")
RENAMED("dn_expand");
RENAMED("res_nsearch");
RENAMED("res_query");
