#pragma once

/* Arithmetic on the rows of the summaries. */

#include "store/io/rows.h"

/* Each adds the counts and times of `part`, and leaves the names and `merged` alone. */
void syscall_summary_add(struct syscall_summary_row *sum, const struct syscall_summary_row *part);
void connection_summary_add(struct connection_summary_row *sum, const struct connection_summary_row *part);
/* The most time first. */
int syscall_summary_compare(const void *left, const void *right);
