#pragma once

/* The kernel's counts for the TCP sockets of a network namespace, by sock_diag. */

#include "base/memory.h"
#include "observe/io/bpf/records.h"
#include "proc/process.h"

typedef LIST(struct tcp_reading) tcp_reading_list;
typedef LIST(uint64_t) inode_list;

/* Tells network namespaces apart. 0 if the process is gone. */
uint64_t network_namespace_of(const struct process *process);
/* A socket that answers for the process's namespace. It needs a privilege only if that is not gputap's. */
int tcp_diag_open(const struct process *process, struct error *err);
/* Replaces the list's contents. False on failure, with errno set. */
bool tcp_diag_dump(int diag_fd, bool with_listeners, tcp_reading_list *readings);

/* 123 for "socket:[123]", and 0 for any other link in /proc/PID/fd. */
uint64_t socket_inode_of_link(const char *link);
void list_socket_inodes(const struct process *process, inode_list *inodes);
