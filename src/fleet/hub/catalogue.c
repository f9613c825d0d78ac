#include "fleet/hub/catalogue.h"

#include "base/clock.h"
#include "base/text.h"
#include "fleet/hub/migrations.h"
#include "store/json.h"

#include <fcntl.h>
#include <pthread.h>
#include <sqlite3.h>
#include <stdarg.h>
#include <string.h>

#define BUSY_TRIES 30000 /* a millisecond apart */

struct catalogue {
    char *path;
    pthread_key_t sessions;
};

/* One thread's. */
struct session {
    sqlite3 *db;
    int depth; /* of catalogue_begin */
};

static int explain(const struct catalogue *catalogue, sqlite3 *db, struct error *err) {
    int code = sqlite3_errcode(db), cause = sqlite3_system_errno(db);
    bool is_full = code == SQLITE_FULL || (code == SQLITE_IOERR && (cause == ENOSPC || cause == EDQUOT));
    const char *fix = is_full                                              ? "; make room on that disk"
                      : code == SQLITE_CORRUPT || code == SQLITE_NOTADB    ? "; restore it from a backup"
                      : code == SQLITE_BUSY                                ? "; end the program that holds it"
                      : code == SQLITE_CANTOPEN || code == SQLITE_READONLY ? "; run as its owner"
                                                                           : "";
    error_set(err, "the catalogue %s failed: %s%s", catalogue->path, sqlite3_errmsg(db), fix);
    err->number = is_full ? ENOSPC : code == SQLITE_CONSTRAINT ? EEXIST : 0;
    return -1;
}

/* SQLite's own handler soon waits 100 ms at a time, and the loop may be the one that waits. */
static int wait_for_writer(void *context, int tries) {
    (void)context;
    clock_sleep_ns(MILLISECOND_NS);
    return tries < BUSY_TRIES;
}

static void end_session(void *session) {
    if (session)
        sqlite3_close(((struct session *)session)->db);
    free(session);
}

static struct session *find_session(struct catalogue *catalogue, struct error *err) {
    struct session *session = pthread_getspecific(catalogue->sessions);
    if (session && session->depth && sqlite3_get_autocommit(session->db)) {
        error_set(err, "the catalogue %s has undone this change after a failure; try again", catalogue->path);
        return NULL;
    }
    if (session)
        return session;
    session = must_calloc(1, sizeof *session);
    if (sqlite3_open_v2(catalogue->path, &session->db, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL) ||
        sqlite3_busy_handler(session->db, wait_for_writer, NULL) ||
        sqlite3_exec(session->db, "PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON", NULL, NULL, NULL)) {
        explain(catalogue, session->db, err);
        end_session(session);
        return NULL;
    }
    pthread_setspecific(catalogue->sessions, session);
    return session;
}

int catalogue_run_script(struct catalogue *catalogue, const char *sql, struct error *err) {
    struct session *session = find_session(catalogue, err);
    if (!session)
        return -1;
    return sqlite3_exec(session->db, sql, NULL, NULL, NULL) ? explain(catalogue, session->db, err) : 0;
}

static int bind(sqlite3_stmt *statement, int place, char type, va_list *args) {
    if (type == 's')
        return sqlite3_bind_text(statement, place, va_arg(*args, const char *), -1, SQLITE_STATIC);
    if (type == 'i')
        return sqlite3_bind_int(statement, place, va_arg(*args, int));
    if (type == 'I')
        return sqlite3_bind_int64(statement, place, va_arg(*args, int64_t));
    if (type != 'j')
        abort();
    return sqlite3_bind_text(statement, place,
                             json_dumps(va_arg(*args, const json_t *), JSON_COMPACT | JSON_ENCODE_ANY), -1,
                             free);
}

static void add_column(json_t *row, sqlite3_stmt *statement, int column) {
    const char *name = sqlite3_column_name(statement, column);
    bool is_json = text_ends_with(name, "_json");
    int type = sqlite3_column_type(statement, column);
    json_t *value;
    if (type == SQLITE_NULL)
        value = json_null();
    else if (is_json)
        value = json_loads((const char *)sqlite3_column_text(statement, column), JSON_DECODE_ANY, NULL);
    else if (text_starts_with(name, "is_") || text_starts_with(name, "has_"))
        value = json_boolean(sqlite3_column_int64(statement, column));
    else if (type == SQLITE_INTEGER)
        value = json_integer(sqlite3_column_int64(statement, column));
    else if (type == SQLITE_FLOAT)
        value = json_real(sqlite3_column_double(statement, column));
    else
        value = json_text_or_null((const char *)sqlite3_column_text(statement, column));
    json_object_setn_new(row, name, strlen(name) - (is_json ? strlen("_json") : 0), value ?: json_null());
}

/* `rows` may be NULL. */
static int64_t execute(struct catalogue *catalogue, json_t *rows, struct error *err, const char *sql,
                       const char *types, va_list *args) {
    struct session *session = find_session(catalogue, err);
    if (!session)
        return -1;
    sqlite3_stmt *statement;
    int code = sqlite3_prepare_v2(session->db, sql, -1, &statement, NULL);
    for (int i = 0; code == SQLITE_OK && types[i]; i++)
        code = bind(statement, i + 1, types[i], args);
    while ((code == SQLITE_OK || code == SQLITE_ROW) && (code = sqlite3_step(statement)) == SQLITE_ROW) {
        json_t *row = json_object();
        for (int column = 0; column < sqlite3_column_count(statement); column++)
            add_column(row, statement, column);
        json_array_append_new(rows, row);
    }
    int64_t result =
        code == SQLITE_DONE ? sqlite3_changes(session->db) : explain(catalogue, session->db, err);
    sqlite3_finalize(statement);
    return result;
}

int64_t catalogue_run(struct catalogue *catalogue, struct error *err, const char *sql, const char *types,
                      ...) {
    va_list args;
    va_start(args, types);
    int64_t changes = execute(catalogue, NULL, err, sql, types, &args);
    va_end(args);
    return changes;
}

json_t *catalogue_rows(struct catalogue *catalogue, struct error *err, const char *sql, const char *types,
                       ...) {
    json_auto_t *rows = json_array();
    va_list args;
    va_start(args, types);
    int64_t status = execute(catalogue, rows, err, sql, types, &args);
    va_end(args);
    return status < 0 ? NULL : json_incref(rows);
}

int catalogue_begin(struct catalogue *catalogue, struct error *err) {
    struct session *session = find_session(catalogue, err);
    if (!session ||
        catalogue_run_script(catalogue, session->depth ? "SAVEPOINT part" : "BEGIN IMMEDIATE", err) < 0)
        return -1;
    session->depth++;
    return 0;
}

int catalogue_end(struct catalogue *catalogue, int64_t status, struct error *err) {
    struct session *session = pthread_getspecific(catalogue->sessions);
    bool is_inner = session->depth > 1;
    if (status >= 0)
        status = catalogue_run_script(catalogue, is_inner ? "RELEASE part" : "COMMIT", err);
    if (status < 0)
        sqlite3_exec(session->db, is_inner ? "ROLLBACK TO part; RELEASE part" : "ROLLBACK", NULL, NULL, NULL);
    session->depth--;
    return status < 0 ? -1 : 0;
}

struct catalogue *catalogue_open(const char *folder, struct error *err) {
    struct catalogue *catalogue = must_calloc(1, sizeof *catalogue);
    catalogue->path = must_format("%s/" CATALOGUE_FILE, folder);
    pthread_key_create(&catalogue->sessions, end_session);
    /* SQLite would make it readable by all. It is closed at once: a later close would drop SQLite's locks. */
    int fd = open(catalogue->path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (fd < 0)
        error_set(err, "cannot open %s: %s; run as the owner of that folder", catalogue->path,
                  strerror(errno));
    else if (close(fd) == 0 && migrations_apply(catalogue, catalogue->path, err) == 0)
        return catalogue;
    catalogue_close(catalogue);
    return NULL;
}

void catalogue_close(struct catalogue *catalogue) {
    if (!catalogue)
        return;
    end_session(pthread_getspecific(catalogue->sessions));
    pthread_key_delete(catalogue->sessions);
    free(catalogue->path);
    free(catalogue);
}
