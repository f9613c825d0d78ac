#pragma once

#include "export/export.h"

/* The page, with the replies that its summary views ask for. The profile must be whole. */
int export_html(const struct export_job *job, FILE *out, struct error *err);
