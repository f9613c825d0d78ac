#include "serve/call.h"

#include "base/clock.h"
#include "serve/send.h"
#include "serve/web_page.h"
#include "serve/worker.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/event.h>
#include <event2/http.h>
#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>

#define MAX_WAITING 64
/* Such bodies wait for a worker outside the crowd's count. */
#define MAX_STRANGER_BODY_BYTES (16 << 10)

struct lane {
    struct worker *workers[2]; /* for quick and slow routes; started when needed */
    size_t waiting;
};

struct call {
    struct task task;
    struct calls *calls;
    struct evhttp_request *http;
    int64_t came_ns;
    struct lane *lane;       /* while a worker has it */
    struct waiters *waiters; /* while it is parked */
    struct call *next_waiter, **place_as_waiter;
    bool must_reply;
    TAILQ_ENTRY(call) link;
};

struct calls {
    struct site site;
    struct event_base *events;
    struct crowd *crowd;
    char *policy;
    TAILQ_HEAD(, call) all;
    struct lane lanes[]; /* one for each service, and a last one that fetches profiles */
};

/* Takes it back from the worker that is done with it, or from among the waiters. */
static void take_back(struct call *call) {
    if (call->task.done)
        event_free(call->task.done);
    if (call->lane)
        call->lane->waiting--;
    if (call->waiters) {
        call->waiters->count--;
        *call->place_as_waiter = call->next_waiter;
        if (call->next_waiter)
            call->next_waiter->place_as_waiter = call->place_as_waiter;
    }
    call->task.done = NULL;
    call->lane = NULL;
    call->waiters = NULL;
}

static void end_call(struct call *call) {
    const struct gate *gate = call->calls->site.gate;
    take_back(call);
    if (gate->observe)
        gate->observe(gate->context, &call->task.exchange);
    send_reply(call->http, &call->task.exchange, call->calls->policy);
    exchange_close(&call->task.exchange);
    TAILQ_REMOVE(&call->calls->all, call, link);
    free(call);
}

/* A copy of the descriptor, as libevent may close its own while the call is away. */
static int watch_client(struct call *call) {
    struct exchange *exchange = &call->task.exchange;
    struct evhttp_connection *connection = evhttp_request_get_connection(call->http);
    if (exchange->client_fd < 0 && connection)
        exchange->client_fd =
            fcntl(bufferevent_getfd(evhttp_connection_get_bufferevent(connection)), F_DUPFD_CLOEXEC, 0);
    return exchange->client_fd;
}

static void take_from_worker(evutil_socket_t fd, short what, void *context);

static void hand_over(struct call *call, bool only_fetches) {
    struct calls *calls = call->calls;
    struct exchange *exchange = &call->task.exchange;
    struct lane *lane = &calls->lanes[only_fetches ? exchange->menu.count : exchange->service];
    struct worker **worker = &lane->workers[!only_fetches && exchange->route->is_slow];
    *worker = *worker ?: worker_start();
    if (!*worker ||
        lane->waiting >= (exchange->menu.services[exchange->service]->max_waiting ?: MAX_WAITING)) {
        exchange_fail(exchange, STATUS_BUSY, "the server has too many requests; try again shortly");
        end_call(call);
        return;
    }
    watch_client(call);
    call->task.only_fetches = only_fetches;
    call->task.done = event_new(calls->events, -1, 0, take_from_worker, call);
    call->lane = lane;
    lane->waiting++;
    worker_add(*worker, &call->task);
}

static void take_from_worker(evutil_socket_t fd, short what, void *context) {
    (void)fd, (void)what;
    struct call *call = context;
    take_back(call);
    if (call->task.only_fetches && call->task.exchange.status == STATUS_OK)
        hand_over(call, false);
    else
        end_call(call);
}

static void answer_on_loop(struct call *call) {
    router_answer(NULL, &call->task.exchange);
    if (!call->waiters || call->task.exchange.status != STATUS_OK)
        end_call(call);
}

/* A client that has sent more, which over TLS may be its farewell, gets its reply now. */
static void unpark(evutil_socket_t fd, short what, void *context) {
    (void)fd;
    struct call *call = context;
    struct exchange *exchange = &call->task.exchange;
    const struct gate *gate = call->calls->site.gate;
    take_back(call);
    call->must_reply = what & EV_READ;
    if (call->must_reply && exchange_is_cancelled(exchange))
        exchange_fail(exchange, STATUS_BAD_REQUEST, CANCELLED);
    else if (gate_identify(gate, call->http, exchange) == 0)
        gate_require(gate, route_needs(exchange->route), exchange);
    if (exchange->status == STATUS_OK)
        answer_on_loop(call);
    else
        end_call(call);
}

bool request_park(struct request *request, struct waiters *waiters, int64_t patience_ns) {
    struct call *call = request->exchange->call;
    int64_t left_us = (call->came_ns + patience_ns - clock_now_ns()) / MICROSECOND_NS;
    if (left_us <= 0 || call->must_reply || watch_client(call) < 0)
        return false;
    call->task.done = event_new(call->calls->events, request->exchange->client_fd, EV_READ, unpark, call);
    event_add(call->task.done, &(struct timeval){left_us / 1000000, left_us % 1000000});
    call->waiters = waiters;
    call->next_waiter = waiters->first;
    call->place_as_waiter = &waiters->first;
    if (call->next_waiter)
        call->next_waiter->place_as_waiter = &call->next_waiter;
    waiters->first = call;
    waiters->count++;
    return true;
}

void waiters_wake(struct waiters *waiters) {
    for (struct call *call = waiters->first; call; call = call->next_waiter)
        event_active(call->task.done, EV_TIMEOUT, 0);
}

static const char *method_name(enum evhttp_cmd_type method) {
    return method == EVHTTP_REQ_GET    ? "GET"
           : method == EVHTTP_REQ_POST ? "POST"
           : method == EVHTTP_REQ_PUT  ? "PUT"
                                       : "DELETE";
}

/* Gives 0 for a route that the caller may use. Otherwise the reply is ready. */
static int admit(struct call *call) {
    struct exchange *exchange = &call->task.exchange;
    const struct gate *gate = call->calls->site.gate;
    const struct evhttp_uri *uri = evhttp_request_get_evhttp_uri(call->http);
    const char *path = evhttp_uri_get_path(uri) ?: "",
               *method = method_name(evhttp_request_get_command(call->http));
    int query_status = exchange_take_query(exchange, evhttp_uri_get_query(uri));
    if (gate_identify(gate, call->http, exchange) < 0 ||
        crowd_count(call->calls->crowd, call->http, exchange) < 0 || query_status < 0 ||
        gate->screen(gate->context, call->http, exchange) < 0)
        return -1;
    if (strcmp(path, "/") == 0 && strcmp(method, "GET") == 0) {
        if (gate_require(gate, gate->is_shared ? ROLE_NONE : ROLE_VIEWER, exchange) < 0)
            return -1;
        exchange->content_type = "text/html; charset=utf-8";
        evbuffer_add_reference(evhttp_request_get_output_buffer(call->http), web_page, strlen(web_page), NULL,
                               NULL);
        return -1;
    }
    /* Where monitors look by default. */
    path = strcmp(path, "/metrics") == 0  ? API_ROOT "/metrics"
           : strcmp(path, "/health") == 0 ? API_ROOT "/health"
                                          : path;
    bool is_stranger = exchange->caller.role == ROLE_NONE;
    /* A stranger is not told which routes there are. */
    if (router_find_route(exchange, method, path) < 0)
        return is_stranger ? gate_require(gate, ROLE_VIEWER, exchange) : -1;
    if (gate_require(gate, route_needs(exchange->route), exchange) < 0)
        return -1;
    struct evbuffer *body = evhttp_request_get_input_buffer(call->http);
    exchange->body_size = evbuffer_get_length(body);
    if (is_stranger && exchange->body_size > MAX_STRANGER_BODY_BYTES)
        return exchange_fail(exchange, STATUS_TOO_LARGE,
                             "without a token a body may have %d bytes; send less", MAX_STRANGER_BODY_BYTES);
    exchange->body = evbuffer_pullup(body, -1);
    return 0;
}

void calls_take(struct evhttp_request *http, void *context) {
    struct calls *calls = context;
    struct call *call = must_calloc(1, sizeof *call);
    *call = (struct call){.calls = calls, .http = http, .came_ns = clock_now_ns()};
    TAILQ_INSERT_TAIL(&calls->all, call, link);
    struct exchange *exchange = &call->task.exchange;
    exchange_open(exchange, calls->site.library);
    exchange->menu = calls->site.menu;
    exchange->fleet = calls->site.fleet;
    exchange->call = call;
    char *address;
    evhttp_connection_get_peer(evhttp_request_get_connection(http), &address, &(ev_uint16_t){0});
    snprintf(exchange->caller.address, sizeof exchange->caller.address, "%s", address);

    int subject = admit(call) < 0 ? -1 : router_find_subject(exchange, false);
    if (subject < 0)
        end_call(call);
    else if (exchange->route->is_on_loop)
        answer_on_loop(call);
    else
        hand_over(call, subject == 1);
}

static void for_each_worker(struct calls *calls, void (*act)(struct worker *worker)) {
    for (size_t lane = 0; lane <= calls->site.menu.count; lane++)
        for (size_t slow = 0; slow < 2; slow++)
            act(calls->lanes[lane].workers[slow]);
}

static void tidy_workers(evutil_socket_t fd, short what, void *calls) {
    (void)fd, (void)what;
    for_each_worker(calls, worker_tidy);
}

struct calls *calls_open(struct site site, struct event_base *events, struct crowd *crowd) {
    struct calls *calls = must_calloc(1, sizeof *calls + (site.menu.count + 1) * sizeof *calls->lanes);
    *calls = (struct calls){site, events, crowd,
                            .policy = must_format("%s; frame-ancestors 'none'", web_page_policy)};
    TAILQ_INIT(&calls->all);
    site.library->on_drop = event_new(events, -1, 0, tidy_workers, calls);
    return calls;
}

void calls_end(struct calls *calls) {
    /* This cancels them. */
    for (struct call *call = TAILQ_FIRST(&calls->all); call; call = TAILQ_NEXT(call, link))
        shutdown(call->task.exchange.client_fd, SHUT_RDWR);
    for_each_worker(calls, worker_end);
    for (struct call *call = TAILQ_FIRST(&calls->all), *next; call; call = next) {
        next = TAILQ_NEXT(call, link);
        end_call(call);
    }
}

void calls_close(struct calls *calls) {
    event_free(calls->site.library->on_drop);
    calls->site.library->on_drop = NULL;
    free(calls->policy);
    free(calls);
}
