#pragma once

/* Shorthand for listing a table's columns. Each takes its type from its member of the struct ROW. */

#include "base/memory.h"
#include "store/schema.h"

/* clang-format off */
#define TYPE_OF(member) _Generic(((ROW *)0)->member, int32_t: COLUMN_INT32, uint32_t: COLUMN_UINT32, \
                                 int64_t: COLUMN_INT64, uint64_t: COLUMN_UINT64, double: COLUMN_DOUBLE, \
                                 bool: COLUMN_BOOL, char *: COLUMN_TEXT, const char *: COLUMN_TEXT)
#define NAMED(name, member) {name, TYPE_OF(member), offsetof(ROW, member), NULL}
#define COLUMN(member) NAMED(#member, member)
#define LABELLED(member, labels) {#member, COLUMN_LABEL, offsetof(ROW, member), &(labels)}
/* The table takes the name of its array of columns. */
#define TABLE(columns, row) {#columns, sizeof(struct row), columns, COUNT_OF(columns), false, NULL}
#define TIMED_TABLE(columns, row, source) {#columns, sizeof(struct row), columns, COUNT_OF(columns), true, source}
/* clang-format on */
