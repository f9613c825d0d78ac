#pragma once

#include "base/error.h"
#include "store/schema.h"

#define PARQUET_GROUP_ROWS 65536

/* Writes row structs as a Parquet file. A text that is NULL is stored as NULL. Each thread needs its own. */
struct parquet_writer;

struct parquet_writer *parquet_writer_open(struct error *err);
int parquet_write(struct parquet_writer *writer, int fd, const struct table *table, const void *const *rows,
                  size_t count, struct error *err);
void parquet_writer_close(struct parquet_writer *writer);
