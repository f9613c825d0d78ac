#pragma once

/* The tables that a query can read. Users' SQL runs in a database that reaches no file. Its one way to the
 * rows is the table function of scan.c, which reads them in a second database. */

#include "store/database.h"
#include "store/query/query.h"

#include <pthread.h>

#define SCAN_FUNCTION "gputap_table"

struct relation {
    struct table table;                    /* with its `process` column */
    enum table_id id;                      /* TABLE_COUNT unless it is of the schema */
    const struct computed_table *computed; /* NULL if it is of the schema */
    bool is_staged;
    size_t staged_parts;
};

struct catalog {
    struct profile *profile;
    const char *scratch;
    int scratch_fd;
    duckdb_database files;
    LIST(struct relation) relations;

    pthread_mutex_t lock; /* over staging, which is all that changes the profile, and over what follows */
    bool failed;
    struct error err; /* the first fault that was not the query's own */
};

/* The catalog needs closing even if it fails. */
int catalog_open(struct catalog *catalog, struct profile *profile, const struct query_options *options,
                 struct error *err);
void catalog_close(struct catalog *catalog);

/* Whether its rows lie in the profile's part files. The others are staged in the scratch folder. */
static inline bool relation_is_recorded(const struct relation *relation) {
    return relation->id < FIRST_SUMMARY_TABLE;
}

/* manifest_tables.c. It ends with NULL. */
extern const struct computed_table *const manifest_tables[];

/* scan.c */
void scan_register(struct catalog *catalog, duckdb_connection connection);

/* staging.c: computes the rows, and writes them as Parquet files. */
int staging_write(const struct catalog *catalog, struct relation *relation, struct error *err);
int staging_open_part(const struct catalog *catalog, const struct relation *relation, size_t part, int flags,
                      struct error *err);

/* views.c */
int views_create(const struct catalog *catalog, duckdb_connection connection, struct error *err);
