#include "store/database.h"

#include "base/cleanup.h"
#include "base/memory.h"
#include "base/text.h"

#include <string.h>

static const char *const settings[][2] = {
    {"autoinstall_known_extensions", "false"},
    {"autoload_known_extensions", "false"},
    {"allow_community_extensions", "false"},
    {"threads", "1"},
    {"memory_limit", "128MiB"},
    {"temp_directory", ""},
};

/* The cache goes by path, and a descriptor's number soon names another file. */
static const char lock_down[] = "SET enable_external_file_cache = false;"
                                "SET allowed_directories = ['" DATABASE_FILES "'];"
                                "SET enable_external_access = false;"
                                "SET lock_configuration = true;";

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

int database_open(duckdb_database *database_ret, struct error *err) {
    if (access(DATABASE_FILES, F_OK) < 0)
        return error_set(err, "gputap reads and writes tables through " DATABASE_FILES "; mount /proc");
    AUTO(duckdb_destroy_config) duckdb_config config = NULL;
    duckdb_create_config(&config);
    for (size_t i = 0; i < COUNT_OF(settings); i++)
        if (duckdb_set_config(config, settings[i][0], settings[i][1]) != DuckDBSuccess)
            return error_set(err, "DuckDB lacks the setting %s; use the libduckdb.so that came with gputap",
                             settings[i][0]);
    char *message = NULL;
    if (duckdb_open_ext(NULL, database_ret, config, &message) != DuckDBSuccess) {
        database_error(err, message);
        duckdb_free(message);
        return -1;
    }
    AUTO(duckdb_disconnect) duckdb_connection connection = NULL;
    duckdb_connect(*database_ret, &connection);
    if (database_run(connection, lock_down, err) == 0)
        return 0;
    duckdb_close(database_ret);
    return -1;
}
