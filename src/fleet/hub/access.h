#pragma once

/* Tokens. Only their hashes are kept. Any thread may call these. */

#include "base/error.h"
#include "serve/caller.h"

#include <jansson.h>
#include <stdint.h>

struct fleet;

#define NAME_RULE \
    "use up to 253 letters, digits, dots, dashes and underscores, beginning with a letter or a digit"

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
/* Those of the catalogue that are valid: id, role, name, created, expires. */
json_t *access_list_tokens(struct fleet *fleet, struct error *err);
/* Those that match each of the three that is not NULL. Gives how many they were, or -1. */
int64_t access_revoke_tokens(struct fleet *fleet, const struct caller *revoker, const char *id,
                             const char *role, const char *name, struct error *err);
/* ROLE_UNSTATED unless a token can have that role. */
enum role access_parse_role(const char *text);

/* The rest is for the loop, or before it runs. */

int access_open(struct fleet *fleet, struct error *err);
/* A token that ends with this process, and is stored nowhere. */
int access_make_own_token(struct fleet *fleet, struct grant grant, struct secret *secret_ret,
                          struct error *err);
/* 1, 0 or -1. */
int access_has_operator(struct fleet *fleet, struct error *err);
/* Leaves the caller as it is unless the token is valid. */
int access_identify(struct fleet *fleet, const char *token, struct caller *caller, struct error *err);
void access_close(struct fleet *fleet);

extern const char access_tables[];
