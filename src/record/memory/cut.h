#pragma once

#include "record/target.h"

/* Keeps the events of a window. Those before it become a listing of what exists at its start, with stacks. */
int memory_cut(struct spool_stream *stream, struct stretch window, struct error *err);
