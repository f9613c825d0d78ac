#include "store/database.h"

#include "base/cleanup.h"
#include "base/memory.h"
#include "base/text.h"

#include <string.h>

/* The cache goes by path, and a descriptor's number soon names another file. */
#define ALLOW_OPEN_FILES \
    "SET enable_external_file_cache = false; SET allowed_directories = ['" DATABASE_FILES "'];"
#define LOCK_DOWN "SET enable_external_access = false; SET lock_configuration = true;"

int database_error(struct error *err, const char *message) {
    message = message ? message : "DuckDB gave no reason";
    AUTO_FREE char *line = must_format("%.*s", (int)strcspn(message, "\n"), message);
    AUTO_FREE char *shown = text_fit(line, 200, TEXT_CUT_END);
    return error_set(err, "%s", shown);
}

int database_run(duckdb_connection connection, const char *sql, struct error *err) {
    duckdb_result result;
    int status = 0;
    if (duckdb_query(connection, sql, &result) != DuckDBSuccess)
        status = database_error(err, duckdb_result_error(&result));
    duckdb_destroy_result(&result);
    return status;
}

int database_open_as(const struct database_options *options, duckdb_database *database_ret,
                     struct error *err) {
    if (access(DATABASE_FILES, F_OK) < 0)
        return error_set(err, "gputap reads and writes tables through " DATABASE_FILES "; mount /proc");
    const char *const settings[][2] = {
        {"autoinstall_known_extensions", "false"},
        {"autoload_known_extensions", "false"},
        {"allow_community_extensions", "false"},
        {"allow_persistent_secrets", "false"},
        {"threads", options->uses_all_cores ? NULL : "1"},
        {"memory_limit", options->memory_limit},
        {"temp_directory", options->spill_folder ? options->spill_folder : ""},
    };
    AUTO(duckdb_destroy_config) duckdb_config config = NULL;
    duckdb_create_config(&config);
    for (size_t i = 0; i < COUNT_OF(settings); i++)
        if (settings[i][1] && duckdb_set_config(config, settings[i][0], settings[i][1]) != DuckDBSuccess)
            return error_set(err, "DuckDB refuses the setting %s; use the libduckdb.so that came with gputap",
                             settings[i][0]);
    char *message = NULL;
    if (duckdb_open_ext(NULL, database_ret, config, &message) != DuckDBSuccess) {
        database_error(err, message);
        duckdb_free(message);
        return -1;
    }
    AUTO(duckdb_disconnect) duckdb_connection connection = NULL;
    duckdb_connect(*database_ret, &connection);
    if (database_run(connection, options->reaches_no_files ? LOCK_DOWN : ALLOW_OPEN_FILES LOCK_DOWN, err) ==
        0)
        return 0;
    duckdb_close(database_ret);
    return -1;
}

int database_open(duckdb_database *database_ret, struct error *err) {
    return database_open_as(&(struct database_options){.memory_limit = "128MiB"}, database_ret, err);
}

static const struct {
    duckdb_type id;
    const char *name;
} types[] = {
    [COLUMN_INT32] = {DUCKDB_TYPE_INTEGER, "INTEGER"}, [COLUMN_UINT32] = {DUCKDB_TYPE_UINTEGER, "UINTEGER"},
    [COLUMN_INT64] = {DUCKDB_TYPE_BIGINT, "BIGINT"},   [COLUMN_UINT64] = {DUCKDB_TYPE_UBIGINT, "UBIGINT"},
    [COLUMN_DOUBLE] = {DUCKDB_TYPE_DOUBLE, "DOUBLE"},  [COLUMN_BOOL] = {DUCKDB_TYPE_BOOLEAN, "BOOLEAN"},
    [COLUMN_LABEL] = {DUCKDB_TYPE_VARCHAR, "VARCHAR"}, [COLUMN_TEXT] = {DUCKDB_TYPE_VARCHAR, "VARCHAR"},
};

duckdb_type database_type(enum column_type type) {
    return types[type].id;
}

const char *database_type_name(enum column_type type) {
    return types[type].name;
}
