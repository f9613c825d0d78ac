#pragma once

/* What the report shows of a process's system calls, connections and RDMA verbs calls. */

#include "report/layers.h"
#include "store/io/summary.h"

/* Each list is the caller's to free, and has the most time first. */
struct row_list syscalls_by_subject(const struct analysis *analysis); /* syscall_summary_row */
struct row_list syscalls_by_name(const struct analysis *analysis);    /* the same, without files and peers */
struct row_list verbs_calls(const struct analysis *analysis);         /* range_summary_row */

/* Over all its connections, whose number is `merged`. */
struct connection_summary_row connections_total(const struct analysis *analysis);
/* Whether its thread rests there for want of work, as far as the call and its file can tell. */
bool syscall_is_rest(const struct analysis *analysis, const struct syscall_summary_row *row);
/* Its file or peer, or NULL. */
const char *syscall_subject(const struct analysis *analysis, const struct syscall_summary_row *row);

/* text_syscalls.c and text_net.c. Each `tell` returns whether it had something to say. */
void print_syscalls(const struct page *page, const struct analysis *analysis,
                    const struct source_info *source);
void print_connections(const struct page *page, const struct analysis *analysis,
                       const struct source_info *source);
void print_verbs(const struct page *page, const struct analysis *analysis);
bool tell_stuck_call(const struct page *page, const struct analysis *analysis, const char *where);
bool tell_loss(const struct page *page, const struct analysis *analysis, const char *where);

/* json.c */
void add_io_keys(json_t *process, const struct analysis *analysis);
