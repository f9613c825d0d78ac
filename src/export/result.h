#pragma once

/* Prints a query's rows as they come. `width` is the terminal's, or 0 if the output goes to none. */

#include "store/query/query.h"

#include <stdio.h>

void result_print_table(struct query *query, FILE *out, int width);
void result_print_csv(struct query *query, FILE *out, int width);
/* The query must have been started `as_json`. */
void result_print_json(struct query *query, FILE *out, int width);
