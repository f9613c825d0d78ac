#include "serve/guard.h"

#include <event2/http.h>
#include <string.h>
#include <sys/random.h>

#define BEARER "Bearer "

int token_make(struct token *token, struct error *err) {
    uint64_t bits[2];
    if (getrandom(bits, sizeof bits, 0) != sizeof bits)
        return error_from_errno(err, "cannot get random bytes for the server's token");
    snprintf(token->text, sizeof token->text, "%016jx%016jx", bits[0], bits[1]);
    return 0;
}

/* Its time does not tell how much of a guess was right. */
static bool is_token(const struct token *token, const char *given) {
    if (!given || strlen(given) != strlen(token->text))
        return false;
    unsigned differences = 0;
    for (size_t i = 0; given[i]; i++)
        differences |= given[i] ^ token->text[i];
    return !differences;
}

/* Another name may be a site that was pointed at this address. Any port will do, for `ssh -L`. */
static bool is_loopback(const char *host) {
    static const char *const names[] = {"127.0.0.1", "localhost", "[::1]"};
    for (size_t i = 0; host && i < COUNT_OF(names); i++) {
        if (strncasecmp(host, names[i], strlen(names[i])) != 0)
            continue;
        const char *port = host + strlen(names[i]);
        return !*port || (*port == ':' && !port[1 + strspn(port + 1, "0123456789")]);
    }
    return false;
}

int guard_check(const struct token *token, const struct evkeyvalq *headers, struct exchange *exchange) {
    const char *host = evhttp_find_header(headers, "Host"), *origin = evhttp_find_header(headers, "Origin");
    if (!is_loopback(host))
        return exchange_fail(exchange, STATUS_FORBIDDEN,
                             "this server answers only as localhost or 127.0.0.1; from another machine, "
                             "forward its port with ssh -L");
    AUTO_FREE char *own_origin = must_format("http://%s", host);
    if (origin && strcasecmp(origin, own_origin) != 0)
        return exchange_fail(
            exchange, STATUS_FORBIDDEN,
            "this server answers only its own page; open the URL that `gputap view` printed");
    const char *header = evhttp_find_header(headers, "Authorization");
    bool has_bearer = header && strncasecmp(header, BEARER, strlen(BEARER)) == 0;
    if (!is_token(token, has_bearer ? header + strlen(BEARER) : exchange_parameter(exchange, "token")))
        return exchange_fail(exchange, STATUS_UNAUTHORIZED,
                             "the token is missing, or is of an earlier run; open the whole URL that "
                             "`gputap view` printed");
    return 0;
}
