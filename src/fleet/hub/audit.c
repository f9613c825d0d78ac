#include "fleet/fleet.h"

const char audit_tables[] =
    "CREATE TABLE audit (id INTEGER PRIMARY KEY, time INTEGER NOT NULL, name TEXT NOT NULL, role TEXT,"
    " address TEXT, action TEXT NOT NULL, details_json TEXT NOT NULL);"
    "CREATE TRIGGER audit_is_not_changed BEFORE UPDATE ON audit"
    " BEGIN SELECT RAISE(ABORT, 'the audit log is append-only'); END;"
    "CREATE TRIGGER audit_is_not_cut BEFORE DELETE ON audit"
    " BEGIN SELECT RAISE(ABORT, 'the audit log is append-only'); END;";

int audit_write(struct fleet *fleet, const struct caller *caller, const char *action, json_t *details,
                struct error *err) {
    json_auto_t *owned = details;
    static const struct caller server = {.name = "gputap server"};
    caller = caller ?: &server;
    int64_t added =
        catalogue_run(fleet->catalogue, err,
                      "INSERT INTO audit (time, name, role, address, action, details_json)"
                      " VALUES (unixepoch(), ?, nullif(?, 'none'), nullif(?, ''), ?, ifnull(?, '{}'))",
                      "ssssj", caller->name, role_name(caller->role), caller->address, action, owned);
    return added < 0 ? -1 : 0;
}

json_t *audit_read(struct fleet *fleet, const char *text, int64_t before, int64_t limit, struct error *err) {
    json_t *entries = catalogue_rows(
        fleet->catalogue, err,
        "SELECT id, " SQL_TIME(
            "time") " AS time, name, role, address, action, details_json FROM audit"
                    " WHERE id < ?1 AND (?2 IS NULL OR"
                    " instr(lower(printf('%s %s %s %s', name, address, action, details_json)), lower(?2)))"
                    " ORDER BY id DESC LIMIT ?3",
        "IsI", before, text, limit + 1);
    if (!entries)
        return NULL;
    bool has_more = json_array_remove(entries, limit) == 0;
    json_t *next = has_more ? json_object_get(json_array_get(entries, limit - 1), "id") : NULL;
    return json_pack("{so sO?}", "entries", entries, "next", next);
}
