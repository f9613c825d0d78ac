#pragma once

#include "serve/route.h"

/* The server about itself. */
extern const struct service hub_service;
