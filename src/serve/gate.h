#pragma once

/* Decides who asks, and whether they may. */

#include "serve/exchange.h"

struct evhttp_request;

struct gate {
    /* Sets the caller's role and name, if the token is valid. It runs on the loop. */
    int (*identify)(void *context, const char *token, struct caller *caller, struct error *err);
    /* Sees each request before its token counts. It gives -1 if it has made the reply itself. */
    int (*screen)(void *context, struct evhttp_request *http, struct exchange *exchange);
    /* Sees each reply. May be NULL. */
    void (*observe)(void *context, const struct exchange *exchange);
    void *context;
    const char *refusal; /* for a caller without a valid token */
    /* For a server that many share. Its page needs no token, and a token in a URL, which proxies log, does
     * not count. */
    bool is_shared;
};

/* The token in the value of an Authorization header, or NULL. It takes NULL too. */
const char *gate_bearer(const char *header);

/* When one of these fails, the error is the reply. */

/* Fills in the exchange's caller. */
int gate_identify(const struct gate *gate, struct evhttp_request *http, struct exchange *exchange);
int gate_require(const struct gate *gate, enum role needed, struct exchange *exchange);

/* 32 hexadecimal digits. */
struct token {
    char text[33];
};

int token_make(struct token *token, struct error *err);
