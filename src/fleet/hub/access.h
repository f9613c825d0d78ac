#pragma once

/* Tokens. Only their hashes are kept. Any thread may call these. */

#include "base/error.h"
#include "serve/caller.h"

#include <jansson.h>
#include <stdint.h>

struct fleet;

struct secret {
    char text[72];
};

struct grant {
    enum role role;
    const char *name;   /* by the rule of instance ids. Several tokens may share one. */
    int64_t lifetime_s; /* 0 is no end */
};

/* Writes it to the audit log too, as done by `issuer`; NULL is the server itself. */
int access_issue_token(struct fleet *fleet, const struct caller *issuer, struct grant grant,
                       struct secret *secret_ret, struct error *err);
