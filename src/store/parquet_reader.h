#pragma once

#include "store/database.h"
#include "store/schema.h"

/* Reads a Parquet file as row structs. Columns that the table lacks are ignored; NULL, or a column that
 * the file lacks, reads as 0. */
struct parquet_reader;

/* Takes over the descriptor. */
struct parquet_reader *parquet_reader_open(duckdb_database database, int fd, const struct table *table,
                                           struct error *err);
/* The same for up to `count` rows from `first` on. It unpacks only their row groups, and the table's columns.
 */
struct parquet_reader *parquet_reader_open_range(duckdb_database database, int fd, const struct table *table,
                                                 int64_t first, int64_t count, struct error *err);
/* Returns how many rows it read, 0 at the end, or -1. They and their texts hold until the next call. */
int parquet_read(struct parquet_reader *reader, const void **rows_ret, struct error *err);
void parquet_reader_close(struct parquet_reader *reader);
