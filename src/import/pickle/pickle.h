#pragma once

/* Python's pickle, protocols 2 to 5, read as plain data. What would call code is refused. */

#include "base/error.h"
#include "base/memory.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* 0 is None, which also stands for what is missing. */
typedef uint32_t pickle_value;

enum pickle_kind {
    PICKLE_NONE,
    PICKLE_BOOL,
    PICKLE_INT,
    PICKLE_FLOAT,
    PICKLE_TEXT, /* or bytes */
    PICKLE_LIST, /* or a tuple or set */
    PICKLE_DICT,
};

struct pickle_node {
    uint32_t kind;  /* enum pickle_kind */
    uint32_t count; /* bytes, or items; a dict has two for each key */
    union {
        int64_t number;
        double real;
        struct {
            uint32_t start, capacity;
        };
    };
};

/* Values may be shared, and may hold themselves. */
struct pickle {
    pickle_value root;
    bool has_more;                  /* bytes follow it */
    LIST(struct pickle_node) nodes; /* by value, for all but small numbers */
    LIST(pickle_value) items;
    LIST(char) texts;
};

struct pickle_items {
    const pickle_value *items;
    size_t count;
};

typedef ssize_t pickle_source(void *context, void *buffer, size_t size, struct error *err);

/* The pickle needs freeing even if it fails. An error continues "cannot read FILE: ". */
int pickle_read(struct pickle *pickle, pickle_source *source, void *context, struct error *err);
void pickle_free(struct pickle *pickle);

/* From this value on, it is a number below 2^31 plus this. */
#define PICKLE_SMALL_INT UINT32_C(0x80000000)

static inline struct pickle_node pickle_node(const struct pickle *pickle, pickle_value value) {
    return value < PICKLE_SMALL_INT ? pickle->nodes.items[value]
                                    : (struct pickle_node){PICKLE_INT, .number = value - PICKLE_SMALL_INT};
}

/* None unless the value is of that kind. */
struct pickle_items pickle_items(const struct pickle *pickle, pickle_value value, enum pickle_kind kind);
/* It ends with a NUL; NULL unless the value is a text. */
const char *pickle_text(const struct pickle *pickle, pickle_value value);
/* Of a bool too. A number beyond 2^63 wraps, as an address may be. */
int64_t pickle_int(const struct pickle *pickle, pickle_value value, int64_t otherwise);
/* Finds the values of several keys in one pass. `keys` ends with NULL. */
void pickle_get(const struct pickle *pickle, pickle_value dict, const char *const *keys,
                pickle_value *values);
