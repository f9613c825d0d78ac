#include "probe/python/fusing.h"

#include "probe/python/frames.h"

/* From 3.12's opcode.h. */
enum { LOAD_CONST = 100, LOAD_FAST = 124, STORE_FAST = 125 };

static const struct {
    uint8_t first, second, fused;
} pairs[] = {
    {LOAD_CONST, LOAD_FAST, 84},  {LOAD_FAST, LOAD_CONST, 86},   {LOAD_FAST, LOAD_FAST, 88},
    {STORE_FAST, LOAD_FAST, 154}, {STORE_FAST, STORE_FAST, 158},
};

void fuse_instructions(py_object *code) {
    /* In this copy the caches between instructions are zero, so none is taken for one. */
    PY_OWNED *copy = py_attribute(code, "co_code");
    if (!copy)
        return;
    const uint8_t *plain = (const uint8_t *)py.PyBytes_AsString(copy);
    uint8_t *live = &FIELD(uint8_t, code, python_layout.at.code_bytecode);
    for (ssize_t at = 0, size = py.PyObject_Size(copy); at + 2 < size; at += 2) {
        /* Another tool may have an instruction of its own in either place. */
        if (live[at] != plain[at] || live[at + 2] != plain[at + 2])
            continue;
        for (size_t i = 0; i < sizeof pairs / sizeof *pairs; i++)
            if (plain[at] == pairs[i].first && plain[at + 2] == pairs[i].second)
                live[at] = pairs[i].fused;
    }
}
