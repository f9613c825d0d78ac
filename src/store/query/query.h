#pragma once

/* Read-only SQL over a whole Parquet profile. */

#include "store/computed.h"

#define MAX_SQL_BYTES (1 << 20)
/* One row for each table and view. */
#define QUERY_LIST_TABLES \
    "SELECT view_name AS name, comment AS meaning FROM duckdb_views() WHERE NOT internal ORDER BY name"

struct query_options {
    const char *scratch;  /* a folder that the caller removes */
    int64_t memory_bytes; /* past this a sort, join or grouping spills to `scratch`; 0 for the default */
    /* Lists of further tables. Each ends with NULL, and so does this. */
    const struct computed_table *const *const *computed;
    bool as_json;     /* every cell that is no number comes as JSON text */
    bool is_for_page; /* it takes one core, and its errors name no option of the command line */
};

struct query_column {
    const char *name; /* no two are the same */
    bool is_number;
};

/* Valid UTF-8, which may hold NULs and does not end in one. `text` is NULL for NULL. */
struct query_cell {
    const char *text;
    size_t size;
};

struct query;

/* Starts one SELECT. Use the profile only after query_close. */
struct query *query_start(struct profile *profile, const char *sql, const struct query_options *options);
/* There are none if it failed to start. */
size_t query_columns(const struct query *query, const struct query_column **columns_ret);
/* The cells hold until the next call. NULL is the end, or a failure that query_close reports. */
const struct query_cell *query_next(struct query *query);
bool query_failed(const struct query *query);
/* The message may have several lines. */
int query_close(struct query *query, struct error *err);
