#include "serve/server.h"

#include <event2/event.h>
#include <event2/http.h>
#include <event2/thread.h>
#include <signal.h>

int server_open(struct server *server, struct site site, struct crowd_limits limits, struct error *err) {
    /* If it is ignored, a child ends without a status. */
    signal(SIGCHLD, SIG_DFL);
    evthread_use_pthreads();
    *server = (struct server){.events = event_base_new()};
    if (!server->events)
        return error_from_errno(err, "cannot start a server");
    server->crowd = crowd_open(site.gate, limits);
    server->calls = calls_open(site, server->events, server->crowd);
    return 0;
}

const struct listener *server_listen(struct server *server, struct address address, struct error *err) {
    struct listener *listener = &server->listeners[server->listener_count++];
    if (listener_open(listener, server->events, server->crowd, address, err) < 0)
        return NULL;
    evhttp_set_gencb(listener->http, calls_take, server->calls);
    return listener;
}

static void stop(evutil_socket_t number, short what, void *events) {
    (void)number, (void)what;
    event_base_loopbreak(events);
}

/* The scratch folder is removed all the same. */
static void leave(int number) {
    (void)number;
    _exit(EXIT_SUCCESS);
}

void server_run(struct server *server, void (*ready)(void *context), void *context, unsigned seconds_to_end) {
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP};
    struct event *stops[COUNT_OF(numbers)];
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        stops[i] = evsignal_new(server->events, numbers[i], stop, server->events);
        event_add(stops[i], NULL);
    }
    ready(context);
    signal(SIGPIPE, SIG_IGN);
    event_base_dispatch(server->events);
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        event_free(stops[i]);
    signal(SIGALRM, leave);
    alarm(seconds_to_end);
}

void server_end(struct server *server) {
    calls_end(server->calls);
    for (size_t i = 0; i < server->listener_count; i++)
        listener_close(&server->listeners[i]);
}

void server_close(struct server *server) {
    calls_close(server->calls);
    crowd_close(server->crowd);
    event_base_free(server->events);
    alarm(0);
}
