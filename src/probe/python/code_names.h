#pragma once

/* Remembers the names of code, as offsets in the session. With the GIL. */

#include "probe/python/frames.h"
#include "wire/pycalls.h"

/* This one needs no GIL. 0 if there is no room. */
uint32_t code_names_intern(const char *name);
/* Fills in what the frame is a call of. */
void code_names_describe(py_frame *frame, struct pycall *call);
/* Gives up the code that was kept since the last time, for lack of room. It may run the job's code. */
void code_names_release_displaced(void);
void code_names_each(void (*visit)(py_object *code));
void code_names_forget(void);
