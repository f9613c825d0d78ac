#pragma once

/* The lines of the user's own code that a capture kept. */

#include "store/stack_tree.h"

/* So many are kept on each side of a frame's line. */
#define SOURCE_CONTEXT 4

struct source_line_row {
    uint32_t file; /* a name */
    int32_t line;
    uint32_t text;     /* a name */
    uint32_t is_newer; /* the file was written after the process began, so it may not be what ran */
};

#define SOURCE_LINE_COLUMNS NAMED("file_id", file), COLUMN(line), NAMED("text_id", text), COLUMN(is_newer)

/* Lines that follow each other. Zero is none. */
struct excerpt {
    int64_t first_line;
    LIST(char *) lines;
    bool is_newer;
};

/* Up to `context` lines on each side, and none unless the line itself was kept. It needs freeing even if it
 * fails. */
int excerpt_load(struct excerpt *excerpt, struct profile *profile, size_t process,
                 const struct code_line *code, int context, struct error *err);
void excerpt_free(struct excerpt *excerpt);
