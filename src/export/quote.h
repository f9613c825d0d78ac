#pragma once

/* Users' text, written so that it stays text. It must be valid UTF-8. */

#include <stdbool.h>
#include <stdio.h>

/* A JSON string in ASCII, which is safe on a terminal too. */
void quote_json(FILE *out, const char *text);
/* Copies JSON likewise. NaN and Infinity, which JSON lacks, become strings. */
void quote_json_value(FILE *out, const char *json, size_t size);
/* A cell of CSV. One that a spreadsheet would run as a formula gets a ' before it. */
void quote_csv(FILE *out, const char *text, size_t size);
