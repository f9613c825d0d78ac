#pragma once

/* Where each system call of x86-64 has its file or peer. */

#include <asm/unistd_64.h>

enum call_trait {
    FD_FIRST = 1 << 0,  /* its first argument is a descriptor */
    FD_MAPPED = 1 << 1, /* mmap's fifth */
    FD_POLLED = 1 << 2, /* poll's, if it has just one */
    PATH_FIRST = 1 << 3,
    PATH_SECOND = 1 << 4,
    ADDRESS_SECOND = 1 << 5, /* a socket address, with its size after it */
    ADDRESS_FIFTH = 1 << 6,
    RETURNS_FD = 1 << 7,
    CHANGES_FD = 1 << 8, /* its descriptor stands for something else afterwards */
    MOVES_BYTES = 1 << 9,
    FORKS = 1 << 10, /* it returns in the new thread too */

    PATH_AT = FD_FIRST | PATH_SECOND,
    TRANSFERS = FD_FIRST | MOVES_BYTES,
};

#define CALL(name, traits) [__NR_##name] = (traits)
#define CALLS(traits, a, b, c, d) CALL(a, traits), CALL(b, traits), CALL(c, traits), CALL(d, traits)

/* A power of two. */
#define CALLS_WITH_TRAITS 512

static const unsigned short traits_of_calls[CALLS_WITH_TRAITS] = {
    CALLS(TRANSFERS, read, pread64, readv, preadv),
    CALLS(TRANSFERS, write, pwrite64, writev, pwritev),
    CALLS(TRANSFERS, preadv2, pwritev2, recvfrom, recvmsg),
    CALLS(TRANSFERS, sendmsg, sendfile, splice, copy_file_range),
    CALLS(FD_FIRST, fstat, fstatfs, lseek, ioctl),
    CALLS(FD_FIRST, fsync, fdatasync, syncfs, sync_file_range),
    CALLS(FD_FIRST, fcntl, flock, ftruncate, fallocate),
    CALLS(FD_FIRST, fchmod, fchown, fchdir, getdents64),
    CALLS(FD_FIRST, fadvise64, readahead, fgetxattr, fsetxattr),
    CALLS(FD_FIRST, getsockopt, setsockopt, getsockname, getpeername),
    CALLS(FD_FIRST, sendmmsg, recvmmsg, shutdown, listen),
    CALLS(FD_FIRST, epoll_wait, epoll_pwait, epoll_ctl, io_uring_enter),
    CALLS(PATH_FIRST, stat, lstat, statfs, access),
    CALLS(PATH_FIRST, mkdir, rmdir, unlink, rename),
    CALLS(PATH_FIRST, chmod, chown, chdir, truncate),
    CALLS(PATH_FIRST, link, readlink, getxattr, lgetxattr),
    CALLS(PATH_AT, newfstatat, statx, faccessat, faccessat2),
    CALLS(PATH_AT, mkdirat, unlinkat, renameat, renameat2),
    CALLS(PATH_AT, fchmodat, fchownat, linkat, readlinkat),
    CALL(utimensat, PATH_AT),
    CALL(open, PATH_FIRST | RETURNS_FD),
    CALL(creat, PATH_FIRST | RETURNS_FD),
    CALL(openat, PATH_AT | RETURNS_FD),
    CALL(openat2, PATH_AT | RETURNS_FD),
    CALLS(FD_FIRST | RETURNS_FD, accept, accept4, dup2, dup3),
    CALL(dup, FD_FIRST | RETURNS_FD),
    CALL(socket, RETURNS_FD),
    CALL(close, FD_FIRST | CHANGES_FD),
    CALL(bind, FD_FIRST | CHANGES_FD),
    CALL(connect, FD_FIRST | CHANGES_FD | ADDRESS_SECOND),
    CALL(sendto, TRANSFERS | ADDRESS_FIFTH),
    CALL(mmap, FD_MAPPED),
    CALL(poll, FD_POLLED),
    CALL(ppoll, FD_POLLED),
    CALLS(FORKS, clone, clone3, fork, vfork),
};

static inline unsigned call_traits(unsigned number) {
    return traits_of_calls[number % CALLS_WITH_TRAITS] * (number < CALLS_WITH_TRAITS);
}
