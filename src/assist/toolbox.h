#pragma once

/* The tools that a language model reads profiles with, for `gputap mcp` and `gputap explain`. One thread at a
 * time may run them; any may describe them. */

#include "serve/router.h"

#define TOOL_TASK "assist-task"
#define MAX_SOURCE_ROOTS 16

/* What a model should know before its first call. */
extern const char toolbox_guide[];

/* What the user lets a model reach. */
struct grants {
    const char *folder; /* a real path, where `open` looks and `record` writes; or NULL */
    const char *source_roots[MAX_SOURCE_ROOTS + 1];
    bool may_record;
};

/* Zero is no limit. */
struct patience {
    int cancel_fd; /* a pipe, whose other end is closed to cancel */
    int64_t deadline_ns;
};

/* Zero it, then set `grants` and `page_bytes`. */
struct toolbox {
    struct grants grants;
    size_t page_bytes;
    struct library library;
    struct desk desks[SERVICE_COUNT];
    /* The last call and its whole reply, so that its pages fit together and cost nothing. */
    json_t *last_call;
    char *last_reply;
};

void toolbox_open(struct toolbox *toolbox, const char *scratch);
/* Makes one profile of the inputs, which gets the next number. */
int toolbox_add(struct toolbox *toolbox, char *const *inputs, size_t count, struct patience patience,
                struct error *err);
void toolbox_close(struct toolbox *toolbox);

/* Each tool that is granted, as MCP lists it: name, description, inputSchema and annotations. */
json_t *toolbox_describe(const struct toolbox *toolbox);
bool toolbox_has(const struct toolbox *toolbox, const char *name);
/* One page of the reply, in valid UTF-8, which the caller frees. `arguments` may be NULL. The error is for
 * the model. */
char *toolbox_call(struct toolbox *toolbox, const char *name, const json_t *arguments,
                   struct patience patience, struct error *err);

/* All of the child that TOOL_TASK starts, given the words after that one. */
int tool_task(char *const *words, size_t count, struct error *err);
