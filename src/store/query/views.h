#pragma once

/* The SQL views, and shorthand for writing them. */

struct view {
    const char *name, *meaning, *sql;
};

/* Each ends with a null name. */
extern const struct view cpu_views[], io_views[], memory_views[], metrics_views[], flops_views[];

/* Every view calls its rows `e`. This joins the text that a column of ids stands for. */
#define TEXT_OF(table, alias, id) \
    " LEFT JOIN " table " " alias " ON " alias ".process = e.process AND " alias ".id = e." id
#define NAME TEXT_OF("names", "n", "name_id")
#define CATEGORY TEXT_OF("names", "c", "category_id")
#define ARGS TEXT_OF("args", "a", "args_id")
#define FRAME " LEFT JOIN python_frames f ON f.process = e.process AND f.stack_id = e.stack_id"

#define NAME_AND_TIMES \
    "SELECT e.process, n.text AS name, start_ns, end_ns, end_ns - start_ns AS duration_ns, "
#define KNOWN(column) "nullif(" column ", 0) AS " column ", "
#define LINKS KNOWN("correlation_id") KNOWN("external_id")
#define JSON_ARGS "TRY_CAST(a.text AS JSON) AS args"
#define SHAPED(column) "CASE WHEN block_x > 0 THEN " column " END AS " column ", "
