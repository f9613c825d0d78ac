#include "serve/sql.h"

#include "export/result.h"
#include "store/json.h"

/* Past this DuckDB spills. It does not count all that it takes, so the server watches the whole as well. */
#define WORKING_BYTES (INT64_C(256) << 20)
#define MAX_ROWS 10000
#define MAX_ROWS_BYTES (8 << 20)

static void print_text(FILE *out, const char *text, size_t size) {
    json_auto_t *json = text ? json_stringn_nocheck(text, size) : json_null();
    json_dumpf(json, out, JSON_ENCODE_ANY);
}

/* Every cell is text, as a browser would round large numbers. */
static void print_rows(struct query *query, FILE *out) {
    const struct query_column *columns;
    size_t count = query_columns(query, &columns), bytes = 0;
    json_auto_t *heads = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(heads, json_pack("{so sb}", "name", json_text_or_null(columns[i].name),
                                               "is_number", columns[i].is_number));
    fputs("{\"columns\":", out);
    json_dumpf(heads, out, JSON_COMPACT);
    fputs(",\"rows\":[", out);
    const struct query_cell *row = query_next(query);
    for (size_t rows = 0; row && rows < MAX_ROWS && bytes < MAX_ROWS_BYTES; rows++, row = query_next(query)) {
        fputs(rows ? ",[" : "[", out);
        for (size_t i = 0; i < count; i++) {
            print_text(out, row[i].text, row[i].size);
            fputc(i + 1 < count ? ',' : ']', out);
            bytes += row[i].size + sizeof "null";
        }
    }
    fprintf(out, "],\"truncated\":%s}", row ? "true" : "false");
}

int sql_task(const char *profile_path, const char *scratch, const char *sql, bool as_csv,
             const struct computed_table *const *const *analyses, FILE *out, struct error *err) {
    struct profile *profile = profile_open(profile_path, err);
    if (!profile)
        return -1;
    struct query_options options = {scratch, WORKING_BYTES, analyses, .is_for_page = true};
    struct query *query = query_start(profile, sql, &options);
    if (as_csv)
        result_print_csv(query, out, 0);
    else
        print_rows(query, out);
    int status = query_close(query, err);
    profile_close(profile);
    return status;
}
