#include "serve/server.h"

#include "serve/crowd.h"
#include "serve/guard.h"
#include "serve/web_page.h"
#include "serve/worker.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/event.h>
#include <event2/http.h>
#include <event2/thread.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <signal.h>
#include <string.h>

#define ADDRESS "127.0.0.1"
#define TICKET_PATH "/open"
#define MAX_HEADER_BYTES (64 << 10)
#define MAX_CALLS 64
#define IDLE_SECONDS 120

/* A request that a worker has. */
struct call {
    struct task task;
    struct server *server;
    struct evhttp_request *http;
    TAILQ_ENTRY(call) link;
};

struct server {
    struct library *library;
    struct token token, ticket;
    bool has_ticket_out;
    int port;
    char *url, *one_time_url, *policy;
    struct crowd crowd;
    struct event_base *events;
    struct evhttp *http;
    struct worker *workers[SERVICE_COUNT][2]; /* for quick and slow routes; started when needed */
    TAILQ_HEAD(, call) calls;
    size_t call_counts[SERVICE_COUNT];
};

static void release_reply(const void *bytes, size_t size, void *context) {
    (void)size, (void)context;
    free((void *)bytes);
}

static void send_reply(const struct server *server, struct evhttp_request *http, struct exchange *exchange) {
    const char *const headers[][2] = {
        {"Content-Type", exchange->content_type ?: TYPE_BINARY},
        {"Content-Security-Policy", server->policy},
        {"Cache-Control", "no-store"},
        {"Referrer-Policy", "no-referrer"},
        {"X-Content-Type-Options", "nosniff"},
        {"Cross-Origin-Resource-Policy", "same-origin"},
        {"Cross-Origin-Opener-Policy", "same-origin"},
    };
    for (size_t i = 0; i < COUNT_OF(headers); i++)
        evhttp_add_header(evhttp_request_get_output_headers(http), headers[i][0], headers[i][1]);
    if (exchange->reply_size &&
        evbuffer_add_reference(evhttp_request_get_output_buffer(http), exchange->reply, exchange->reply_size,
                               release_reply, NULL) == 0)
        exchange->reply = NULL;
    evhttp_send_reply(http, (int)exchange->status, NULL, NULL);
}

static void end_call(struct call *call) {
    send_reply(call->server, call->http, &call->task.exchange);
    exchange_close(&call->task.exchange);
    free(call);
}

static void take_answer(evutil_socket_t fd, short what, void *context) {
    (void)fd, (void)what;
    struct call *call = context;
    TAILQ_REMOVE(&call->server->calls, call, link);
    call->server->call_counts[call->task.exchange.service]--;
    event_free(call->task.done);
    end_call(call);
}

static int hand_over(struct server *server, struct call *call) {
    struct exchange *exchange = &call->task.exchange;
    struct worker **worker = &server->workers[exchange->service][exchange->route->is_slow];
    *worker = *worker ?: worker_start();
    if (!*worker || server->call_counts[exchange->service] == MAX_CALLS)
        return exchange_fail(exchange, STATUS_BUSY, "the server has too many requests; try again shortly");
    struct evbuffer *body = evhttp_request_get_input_buffer(call->http);
    exchange->body_size = evbuffer_get_length(body);
    exchange->body = evbuffer_pullup(body, -1);
    /* A copy, as libevent may close its own while the worker looks at it. */
    struct bufferevent *link = evhttp_connection_get_bufferevent(evhttp_request_get_connection(call->http));
    exchange->client_fd = fcntl(bufferevent_getfd(link), F_DUPFD_CLOEXEC, 0);
    call->task.done = event_new(server->events, -1, 0, take_answer, call);
    TAILQ_INSERT_TAIL(&server->calls, call, link);
    server->call_counts[exchange->service]++;
    worker_add(*worker, &call->task);
    return 0;
}

static const char *method_name(enum evhttp_cmd_type method) {
    return method == EVHTTP_REQ_GET    ? "GET"
           : method == EVHTTP_REQ_POST ? "POST"
           : method == EVHTTP_REQ_PUT  ? "PUT"
                                       : "DELETE";
}

/* Whether a worker has taken the call. If not, its reply is ready. */
static bool dispatch(struct server *server, struct call *call) {
    struct exchange *exchange = &call->task.exchange;
    const struct evhttp_uri *uri = evhttp_request_get_evhttp_uri(call->http);
    const char *path = evhttp_uri_get_path(uri) ?: "",
               *method = method_name(evhttp_request_get_command(call->http));
    bool shows_ticket = server->has_ticket_out && strcmp(path, TICKET_PATH) == 0;
    if (exchange_take_query(exchange, evhttp_uri_get_query(uri)) < 0 ||
        guard_check(shows_ticket ? &server->ticket : &server->token,
                    evhttp_request_get_input_headers(call->http), exchange) < 0)
        return false;
    if (shows_ticket) {
        server->has_ticket_out = false;
        exchange->status = STATUS_SEE_OTHER;
        evhttp_add_header(evhttp_request_get_output_headers(call->http), "Location",
                          strrchr(server->url, '/'));
        return false;
    }
    if (strcmp(path, "/") == 0 && strcmp(method, "GET") == 0) {
        exchange->content_type = "text/html; charset=utf-8";
        evbuffer_add_reference(evhttp_request_get_output_buffer(call->http), web_page, strlen(web_page), NULL,
                               NULL);
        return false;
    }
    return router_find(exchange, method, path) == 0 && hand_over(server, call) == 0;
}

static void take_request(struct evhttp_request *http, void *context) {
    struct server *server = context;
    struct call *call = must_calloc(1, sizeof *call);
    *call = (struct call){.server = server, .http = http};
    exchange_open(&call->task.exchange, server->library);
    if (!dispatch(server, call))
        end_call(call);
}

static int listen_on(struct server *server, int port, struct error *err) {
    struct evhttp_bound_socket *bound = evhttp_bind_socket_with_handle(server->http, ADDRESS, port);
    if (!bound)
        return error_set(err, "cannot listen on port %d: %s; name another with --port, or leave that out",
                         port, strerror(errno));
    int fd = evhttp_bound_socket_get_fd(bound);
    /* Connections inherit it. Without it the end of a reply can wait 40 ms for an acknowledgement. */
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    struct sockaddr_in address = {0};
    getsockname(fd, (struct sockaddr *)&address, &(socklen_t){sizeof address});
    server->port = ntohs(address.sin_port);
    server->url = must_format("http://" ADDRESS ":%d/?token=%s", server->port, server->token.text);
    server->one_time_url =
        must_format("http://" ADDRESS ":%d" TICKET_PATH "?token=%s", server->port, server->ticket.text);
    return 0;
}

struct server *server_open(struct library *library, int port, struct error *err) {
    struct server *server = must_calloc(1, sizeof *server);
    server->library = library;
    server->policy = must_format("%s; frame-ancestors 'none'", web_page_policy);
    TAILQ_INIT(&server->calls);
    evthread_use_pthreads();
    server->events = event_base_new();
    server->http = server->events ? evhttp_new(server->events) : NULL;
    int status =
        server->http ? token_make(&server->token, err) : error_from_errno(err, "cannot start a server");
    if (status < 0 || token_make(&server->ticket, err) < 0 || listen_on(server, port, err) < 0) {
        server_close(server);
        return NULL;
    }
    evhttp_set_allowed_methods(server->http,
                               EVHTTP_REQ_GET | EVHTTP_REQ_POST | EVHTTP_REQ_PUT | EVHTTP_REQ_DELETE);
    evhttp_set_max_headers_size(server->http, MAX_HEADER_BYTES);
    evhttp_set_max_body_size(server->http, MAX_BODY_BYTES);
    evhttp_set_timeout(server->http, IDLE_SECONDS);
    evhttp_set_bevcb(server->http, crowd_admit, &server->crowd);
    evhttp_set_gencb(server->http, take_request, server);
    return server;
}

const char *server_url(const struct server *server) {
    return server->url;
}

const char *server_one_time_url(struct server *server) {
    server->has_ticket_out = true;
    return server->one_time_url;
}

int server_port(const struct server *server) {
    return server->port;
}

static void stop(evutil_socket_t number, short what, void *events) {
    (void)number, (void)what;
    event_base_loopbreak(events);
}

void server_run(struct server *server, void (*ready)(struct server *server, void *context), void *context) {
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP};
    struct event *stops[COUNT_OF(numbers)];
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        stops[i] = evsignal_new(server->events, numbers[i], stop, server->events);
        event_add(stops[i], NULL);
    }
    /* If it is ignored, a child ends without a status. */
    signal(SIGCHLD, SIG_DFL);
    ready(server, context);
    signal(SIGPIPE, SIG_IGN);
    event_base_dispatch(server->events);
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        event_free(stops[i]);
}

void server_close(struct server *server) {
    /* This cancels them. */
    for (struct call *call = TAILQ_FIRST(&server->calls); call; call = TAILQ_NEXT(call, link))
        shutdown(call->task.exchange.client_fd, SHUT_RDWR);
    for (size_t service = 0; service < SERVICE_COUNT; service++)
        for (size_t slow = 0; slow < 2; slow++)
            worker_end(server->workers[service][slow]);
    for (struct call *call = TAILQ_FIRST(&server->calls), *next; call; call = next) {
        next = TAILQ_NEXT(call, link);
        take_answer(-1, 0, call);
    }
    if (server->http)
        evhttp_free(server->http);
    if (server->events)
        event_base_free(server->events);
    free(server->policy);
    free(server->url);
    free(server->one_time_url);
    free(server);
}
