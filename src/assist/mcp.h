#pragma once

#include "assist/toolbox.h"

/* Speaks the Model Context Protocol, a message on each line, until `in` ends. */
int mcp_serve(struct toolbox *toolbox, FILE *in, FILE *out, struct error *err);
