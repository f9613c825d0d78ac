#pragma once

/* One line that says what a row of the table is. */
const char *table_meaning(const char *name);
