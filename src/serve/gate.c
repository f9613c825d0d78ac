#include "serve/gate.h"

#include <event2/http.h>
#include <string.h>
#include <sys/random.h>

#define BEARER "Bearer "

const char *gate_bearer(const char *header) {
    return header && strncasecmp(header, BEARER, strlen(BEARER)) == 0 ? header + strlen(BEARER) : NULL;
}

int gate_identify(const struct gate *gate, struct evhttp_request *http, struct exchange *exchange) {
    const char *token =
        gate_bearer(evhttp_find_header(evhttp_request_get_input_headers(http), "Authorization"));
    if (!token && !gate->is_shared)
        token = exchange_parameter(exchange, "token");
    exchange->caller.role = ROLE_NONE;
    *exchange->caller.name = '\0';
    struct error err;
    if (token && gate->identify(gate->context, token, &exchange->caller, &err) < 0)
        return exchange_fail(exchange, STATUS_BUSY, "the server cannot check tokens now; see its log");
    return 0;
}

int gate_require(const struct gate *gate, enum role needed, struct exchange *exchange) {
    enum role held = exchange->caller.role;
    if (role_allows(held, needed))
        return 0;
    if (held == ROLE_NONE)
        return exchange_fail(exchange, STATUS_UNAUTHORIZED, "%s", gate->refusal);
    return exchange_fail(exchange, STATUS_FORBIDDEN,
                         "this needs the role %s, and the token has the role %s; get another with `gputap "
                         "token create --role %s`",
                         role_name(needed), role_name(held), role_name(needed));
}

int token_make(struct token *token, struct error *err) {
    uint64_t bits[2];
    if (getrandom(bits, sizeof bits, 0) != sizeof bits)
        return error_from_errno(err, "cannot get random bytes for a token");
    snprintf(token->text, sizeof token->text, "%016jx%016jx", bits[0], bits[1]);
    return 0;
}
