#pragma once

/* The two sources of the feed `io`. Each `open` returns NULL after saying why its source is not on. */

#include "record/target.h"

struct syscall_rows *syscall_rows_open(struct target *target);
/* The first call starts the source. Returns whether more rows wait. */
bool syscall_rows_poll(struct syscall_rows *rows, int64_t now_ns);
void syscall_rows_stop(struct syscall_rows *rows);
void syscall_rows_close(struct syscall_rows *rows);

struct net_rows *net_rows_open(struct target *target);
bool net_rows_poll(struct net_rows *rows);
void net_rows_stop(struct net_rows *rows);
void net_rows_close(struct net_rows *rows);
/* What `net` lacks where eBPF fails for this reason. The caller frees. */
char *net_describe_lack(const struct error *why);

/* Stores the name of a thread that is not in `seen`, if it still lives. */
void io_name_thread(struct target *target, struct intern_table *seen, pid_t tid);
