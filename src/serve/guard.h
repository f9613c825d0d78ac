#pragma once

/* Keeps out the machine's other users, and the other sites that the user's browser has open. */

#include "serve/exchange.h"

struct evkeyvalq;

struct token {
    char text[33];
};

int token_make(struct token *token, struct error *err);
/* On refusal the error is the reply. */
int guard_check(const struct token *token, const struct evkeyvalq *headers, struct exchange *exchange);
