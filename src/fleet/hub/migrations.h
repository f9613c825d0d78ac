#pragma once

#include "fleet/hub/catalogue.h"

/* Brings the catalogue to this release's version, in one change. */
int migrations_apply(struct catalogue *catalogue, const char *path, struct error *err);
