#pragma once

/* Who asks, and what that allows. */

#include <stdbool.h>

enum role {
    ROLE_UNSTATED, /* allows nothing */
    ROLE_NONE,     /* without a valid token */
    ROLE_VIEWER,
    ROLE_OPERATOR, /* may do all that a viewer may */
    ROLE_AGENT,    /* has routes of its own, and no others */
    ROLE_COUNT,
};

struct caller {
    enum role role;
    char name[256];   /* the token's. An agent's is its instance id. */
    char address[48]; /* of the connection's other end */
};

static inline bool role_allows(enum role held, enum role needed) {
    return needed == ROLE_NONE || (held == needed && held != ROLE_UNSTATED) ||
           (held == ROLE_OPERATOR && needed == ROLE_VIEWER);
}

static inline const char *role_name(enum role role) {
    return (const char *const[ROLE_COUNT]){"none", "none", "viewer", "operator", "agent"}[role];
}
