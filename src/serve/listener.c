#include "serve/listener.h"

#include "base/log.h"
#include "serve/crowd.h"
#include "serve/tls.h"

#include <event2/bufferevent.h>
#include <event2/event.h>
#include <event2/http.h>
#include <event2/listener.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <string.h>

#define IDLE_SECONDS 120
/* All the agents of a fleet come back at once after a restart. */
#define BACKLOG 8192

static struct bufferevent *make_link(struct event_base *events, void *context) {
    struct listener *listener = context;
    struct bufferevent *link =
        listener->tls ? tls_make_link(listener->tls, events) : bufferevent_socket_new(events, -1, 0);
    /* Memory has run out. Given NULL, libevent would go on without TLS. */
    if (!link)
        abort();
    crowd_admit(listener->crowd, link);
    return link;
}

static void resume(evutil_socket_t fd, short what, void *port) {
    (void)fd, (void)what;
    evconnlistener_enable(port);
}

/* Else it would try again at once, for as long as descriptors are short. */
static void pause_accepting(struct evconnlistener *port, void *http) {
    (void)http;
    log_line("cannot take a connection: %s; raise the hard limit on open files", strerror(errno));
    evconnlistener_disable(port);
    event_base_once(evconnlistener_get_base(port), -1, EV_TIMEOUT, resume, port,
                    &(struct timeval){.tv_sec = 1});
}

static bool is_loopback(const struct sockaddr *address) {
    if (address->sa_family == AF_INET6)
        return IN6_IS_ADDR_LOOPBACK(&((const struct sockaddr_in6 *)address)->sin6_addr);
    return ntohl(((const struct sockaddr_in *)address)->sin_addr.s_addr) >> IN_CLASSA_NSHIFT ==
           IN_LOOPBACKNET;
}

static char *find_origin(const struct listener *listener, const char *host) {
    char own_name[HOST_NAME_MAX + 1];
    if (!host[strspn(host, "0.:")] && gethostname(own_name, sizeof own_name) == 0)
        host = own_name;
    return must_format(strchr(host, ':') ? "%s://[%s]:%d" : "%s://%s:%d", listener->tls ? "https" : "http",
                       host, listener->port);
}

static int bind_port(struct listener *listener, struct event_base *events, struct address address,
                     const struct addrinfo *found, struct error *err) {
    listener->is_loopback = is_loopback(found->ai_addr);
    if (!listener->is_loopback && !listener->tls && !address.allows_plain_http)
        return error_set(err,
                         "on %s, tokens and profiles would cross the network in the clear; give --tls-cert "
                         "and --tls-key, or --allow-plain-http if a proxy in front has the TLS",
                         address.host);
    unsigned flags = LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC | LEV_OPT_REUSEABLE;
    struct evconnlistener *port =
        evconnlistener_new_bind(events, NULL, NULL, flags, BACKLOG, found->ai_addr, (int)found->ai_addrlen);
    if (!port && errno == EADDRNOTAVAIL)
        return error_set(err, "%s is not an address of this host; give one that is, or 0.0.0.0 for all",
                         address.host);
    if (!port || !evhttp_bind_listener(listener->http, port))
        return error_set(err, "cannot listen on port %d: %s; name another with --port, or 0 for any free one",
                         address.port, strerror(errno));
    evconnlistener_set_error_cb(port, pause_accepting);
    int fd = evconnlistener_get_fd(port);
    /* Connections inherit it. Without it the end of a reply can wait 40 ms for an acknowledgement. */
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    struct sockaddr_in6 bound = {0}; /* IPv4 has its port in the same place */
    getsockname(fd, (struct sockaddr *)&bound, &(socklen_t){sizeof bound});
    listener->port = ntohs(bound.sin6_port);
    listener->origin = find_origin(listener, address.host);
    return 0;
}

int listener_open(struct listener *listener, struct event_base *events, struct crowd *crowd,
                  struct address address, struct error *err) {
    *listener = (struct listener){.http = evhttp_new(events), .crowd = crowd};
    if (!listener->http)
        return error_from_errno(err, "cannot start a server");
    if (address.certificate_file &&
        !(listener->tls = tls_open(address.certificate_file, address.key_file, err)))
        return -1;
    evhttp_set_allowed_methods(listener->http,
                               EVHTTP_REQ_GET | EVHTTP_REQ_POST | EVHTTP_REQ_PUT | EVHTTP_REQ_DELETE);
    evhttp_set_max_headers_size(listener->http, MAX_HEADER_BYTES);
    evhttp_set_max_body_size(listener->http, MAX_BODY_BYTES);
    evhttp_set_timeout(listener->http, IDLE_SECONDS);
    evhttp_set_bevcb(listener->http, make_link, listener);

    AUTO_FREE char *port = must_format("%d", address.port);
    struct addrinfo *found;
    int status = getaddrinfo(address.host, port, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found);
    if (status != 0)
        return error_set(err, "cannot listen on '%s': %s; give an address without a port, such as 0.0.0.0",
                         address.host, gai_strerror(status));
    status = bind_port(listener, events, address, found, err);
    freeaddrinfo(found);
    return status;
}

static void set_timeouts(struct evhttp_request *http, bool awaits_input) {
    static const struct timeval idle = {.tv_sec = IDLE_SECONDS};
    struct evhttp_connection *connection = evhttp_request_get_connection(http);
    if (connection)
        bufferevent_set_timeouts(evhttp_connection_get_bufferevent(connection), awaits_input ? &idle : NULL,
                                 &idle);
}

static void await_next_request(struct evhttp_request *http, void *context) {
    (void)context;
    set_timeouts(http, true);
}

void listener_allow_long_reply(struct evhttp_request *http) {
    set_timeouts(http, false);
    evhttp_request_set_on_complete_cb(http, await_next_request, NULL);
}

void listener_close(struct listener *listener) {
    if (listener->http)
        evhttp_free(listener->http);
    tls_close(listener->tls);
    free(listener->origin);
}
