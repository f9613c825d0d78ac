/* The web report's SQL console, with its limits. */

#include "assist/tool.h"
#include "store/query/query.h"

#include <string.h>

static void print_row(FILE *out, const json_t *columns, const json_t *row) {
    for (size_t i = 0; i < json_array_size(columns); i++) {
        const json_t *column = json_array_get(columns, i);
        const json_t *cell = row ? json_array_get(row, i) : json_object_get(column, "name");
        fputc(i ? ',' : '[', out);
        if (row && json_is_string(cell) && json_is_true(json_object_get(column, "is_number")))
            fputs(json_string_value(cell), out);
        else
            json_dumpf(cell, out, JSON_ENCODE_ANY);
    }
    fputs("]\n", out);
}

static int print_result(const struct tool_call *call, const char *sql, struct error *err) {
    json_auto_t *result =
        tool_ask_route(call, argument_integer(call->arguments, "profile", 0), "POST", "sql", sql, err);
    if (!result)
        return -1;
    const json_t *columns = json_object_get(result, "columns"), *rows = json_object_get(result, "rows");
    if (json_is_true(json_object_get(result, "truncated")))
        fprintf(call->out, "[Only the first %zu rows. Aggregate, or use ORDER BY with LIMIT and OFFSET.]\n",
                json_array_size(rows));
    print_row(call->out, columns, NULL);
    for (size_t i = 0; i < json_array_size(rows); i++)
        print_row(call->out, columns, json_array_get(rows, i));
    return 0;
}

static int print_schema(const struct tool_call *call, struct error *err) {
    const char *table = argument_text(call->arguments, "table");
    if (table && table[strspn(table, "abcdefghijklmnopqrstuvwxyz_0123456789")])
        return error_set(err, "'%s' is no table's name; leave `table` out to list them", table);
    AUTO_FREE char *sql = table ? must_format("SELECT column_name, column_type FROM (DESCRIBE \"%s\")", table)
                                : must_strdup(QUERY_LIST_TABLES);
    return print_result(call, sql, err);
}

const struct tool schema_tool = {
    "schema",
    "Lists the tables that `sql` can read and what a row of each is, or the columns of one.",
    (const struct field[]){PROFILE_FIELD,
                           {"table", FIELD_TEXT, "The table whose columns to list.", .most = 64},
                           OFFSET_FIELD,
                           {0}},
    .run = print_schema,
};

static int print_query(const struct tool_call *call, struct error *err) {
    return print_result(call, argument_text(call->arguments, "sql"), err);
}

const struct tool sql_tool = {
    "sql",
    "Runs one read-only SELECT in DuckDB's SQL, for at most 60 s. The reply is a JSON array of the columns' "
    "names, then one for each row. Good tables to begin with: kernels, copies, calls, operators, samples, "
    "steps, gaps, collectives, gpu_time, processes. Times are integer nanoseconds. Ids hold within one "
    "process, so join on `process` too. Aggregate and use LIMIT, as tables may have millions of rows.",
    (const struct field[]){
        PROFILE_FIELD,
        {"sql", FIELD_TEXT,
         "Such as: SELECT name, sum(duration_ns) AS ns FROM kernels GROUP BY name ORDER BY ns DESC LIMIT 10",
         .most = 1 << 16, .is_required = true},
        OFFSET_FIELD,
        {0}},
    .run = print_query,
};
