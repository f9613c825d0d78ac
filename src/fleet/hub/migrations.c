#include "fleet/hub/migrations.h"

#include "fleet/fleet.h"

static int make_tables(struct catalogue *catalogue, struct error *err) {
    for (size_t i = 0; i < fleet_part_count; i++)
        if (fleet_parts[i].tables && catalogue_run_script(catalogue, fleet_parts[i].tables, err) < 0)
            return -1;
    return 0;
}

static int add_triggers(struct catalogue *catalogue, struct error *err) {
    return catalogue_run_script(catalogue,
                                "ALTER TABLE captures ADD COLUMN trigger TEXT;"
                                "ALTER TABLE captures ADD COLUMN reason TEXT;"
                                "ALTER TABLE captures ADD COLUMN precedes TEXT;"
                                "CREATE UNIQUE INDEX captures_preceding ON captures (precedes);",
                                err);
}

/* Row N leads from version N to N + 1. One that was released never changes. */
static int (*const migrations[])(struct catalogue *catalogue, struct error *err) = {make_tables,
                                                                                    add_triggers};

enum { LATEST = COUNT_OF(migrations) };

static int read_version(struct catalogue *catalogue, const char *path, struct error *err) {
    json_auto_t *rows = catalogue_rows(catalogue, err, "PRAGMA user_version", "");
    if (!rows)
        return -1;
    json_int_t version = json_integer_value(json_object_get(json_array_get(rows, 0), "user_version"));
    if (version < 0 || version > LATEST)
        return error_set(err,
                         "the catalogue %s has version %lld, and this gputap knows none past %d; use the "
                         "newer gputap that wrote it",
                         path, version, LATEST);
    return (int)version;
}

int migrations_apply(struct catalogue *catalogue, const char *path, struct error *err) {
    int version = read_version(catalogue, path, err);
    if (version < 0 || catalogue_run_script(catalogue, "PRAGMA journal_mode = WAL", err) < 0)
        return -1;
    if (version == LATEST)
        return 0;
    if (catalogue_begin(catalogue, err) < 0)
        return -1;
    /* Another process may have been first. */
    version = read_version(catalogue, path, err);
    while (version >= 0 && version < LATEST)
        version = migrations[version](catalogue, err) < 0 ? -1 : version + 1;
    AUTO_FREE char *mark = must_format("PRAGMA user_version = %d", LATEST);
    return catalogue_end(catalogue, version < 0 ? -1 : catalogue_run_script(catalogue, mark, err), err);
}
