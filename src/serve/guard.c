#include "serve/guard.h"

#include "base/clock.h"

#include <event2/http.h>
#include <string.h>

#define TICKET_LIFETIME_NS (60 * SECOND_NS)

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

static int identify(void *context, const char *token, struct caller *caller, struct error *err) {
    (void)err;
    const struct guard *guard = context;
    if (is_token(&guard->token, token))
        caller->role = ROLE_OPERATOR;
    return 0;
}

static int screen(void *context, struct evhttp_request *http, struct exchange *exchange) {
    struct guard *guard = context;
    const struct evkeyvalq *headers = evhttp_request_get_input_headers(http);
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
    const char *path = evhttp_uri_get_path(evhttp_request_get_evhttp_uri(http)) ?: "";
    if (strcmp(path, TICKET_PATH) != 0 ||
        !guard_take_ticket(guard, exchange_parameter(exchange, "token"), clock_read_ns(CLOCK_BOOTTIME)))
        return 0;
    exchange->status = STATUS_SEE_OTHER;
    AUTO_FREE char *page = must_format("/?token=%s", guard->token.text);
    evhttp_add_header(evhttp_request_get_output_headers(http), "Location", page);
    return -1;
}

int guard_open(struct guard *guard, struct error *err) {
    *guard = (struct guard){.gate = {.identify = identify,
                                     .screen = screen,
                                     .context = guard,
                                     .refusal = "the token is missing, or is of an earlier run; open the "
                                                "whole URL that `gputap view` printed"}};
    return token_make(&guard->token, err) < 0 ? -1 : token_make(&guard->ticket, err);
}

const char *guard_hand_out_ticket(struct guard *guard) {
    guard->ticket_ends_ns = clock_read_ns(CLOCK_BOOTTIME) + TICKET_LIFETIME_NS;
    return guard->ticket.text;
}

bool guard_take_ticket(struct guard *guard, const char *given, int64_t now_ns) {
    if (now_ns >= guard->ticket_ends_ns || !is_token(&guard->ticket, given))
        return false;
    guard->ticket_ends_ns = 0;
    return true;
}
