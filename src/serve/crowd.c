#include "serve/crowd.h"

#include "base/hash.h"
#include "base/intern.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/event.h>
#include <event2/http.h>
#include <sys/param.h>
#include <sys/queue.h>
#include <sys/socket.h>

#define MAX_CONNECTIONS_OF_MEMBER 256
/* libevent holds a whole body in memory before a route can refuse it. */
#define MAX_STRANGERS_BYTES (16 << 20)
#define ADDRESS_SLOTS 4096
#define PEEKED_BYTES 8192
#define AUTHORIZATION "Authorization: "

/* The connections of one token's name, or the strangers of one address. */
struct party {
    size_t connections;
    int64_t paid_until_ns;
};

struct connection {
    struct crowd *crowd;
    struct bufferevent *link;
    struct event *arrival;
    int fd;
    struct party *address, *party; /* it has no party once it is pushed out */
    size_t stranger_bytes;         /* received, and no part of a whole request yet */
    bool has_shown_token;
    TAILQ_ENTRY(connection) place;
};

struct crowd {
    const struct gate *gate;
    struct crowd_limits limits;
    struct crowd_counts counts;
    size_t stranger_bytes;
    TAILQ_HEAD(, connection) arriving, strangers; /* the oldest first */
    LIST(struct connection *) by_fd;
    struct party addresses[ADDRESS_SLOTS]; /* by hash, as there is no end to addresses */
    struct intern_table member_names;
    LIST(struct party *) members;
};

static bool is_stranger(const struct connection *connection) {
    return connection->party == connection->address;
}

static void leave_party(struct connection *connection) {
    struct crowd *crowd = connection->crowd;
    if (!connection->party)
        return;
    if (is_stranger(connection))
        TAILQ_REMOVE(&crowd->strangers, connection, place);
    --*(is_stranger(connection) ? &crowd->counts.strangers : &crowd->counts.members);
    crowd->stranger_bytes -= connection->stranger_bytes;
    connection->stranger_bytes = 0;
    connection->party->connections--;
    connection->party = NULL;
}

/* libevent then finds it closed. */
static void push_out_stranger(struct crowd *crowd, bool by_bytes) {
    struct connection *worst = TAILQ_FIRST(&crowd->strangers);
    for (struct connection *other = worst; other; other = TAILQ_NEXT(other, place))
        if (by_bytes ? other->stranger_bytes > worst->stranger_bytes
                     : other->party->connections > worst->party->connections)
            worst = other;
    if (!worst)
        return;
    shutdown(worst->fd, SHUT_RDWR);
    leave_party(worst);
    crowd->counts.pushed_out++;
}

static void join_party(struct connection *connection, struct party *party) {
    struct crowd *crowd = connection->crowd;
    leave_party(connection);
    connection->party = party;
    party->connections++;
    ++*(is_stranger(connection) ? &crowd->counts.strangers : &crowd->counts.members);
    if (is_stranger(connection)) {
        TAILQ_INSERT_TAIL(&crowd->strangers, connection, place);
        connection->stranger_bytes = evbuffer_get_length(bufferevent_get_input(connection->link));
        crowd->stranger_bytes += connection->stranger_bytes;
    }
    if (crowd->counts.strangers > crowd->limits.strangers)
        push_out_stranger(crowd, false);
}

static struct party *find_member(struct crowd *crowd, const struct caller *caller) {
    char key[sizeof caller->name + 16];
    bool is_new;
    uint32_t id = intern_add(&crowd->member_names, key,
                             snprintf(key, sizeof key, "%d %s", caller->role, caller->name), &is_new);
    if (is_new)
        *LIST_APPEND(&crowd->members) = must_calloc(1, sizeof(struct party));
    return crowd->members.items[id - 1];
}

/* A member without room stays a stranger. */
static bool join_as(struct connection *connection, const struct caller *caller) {
    struct crowd *crowd = connection->crowd;
    leave_party(connection);
    struct party *party = caller->role == ROLE_NONE ? connection->address : find_member(crowd, caller);
    bool has_room = caller->role == ROLE_NONE || (party->connections < MAX_CONNECTIONS_OF_MEMBER &&
                                                  crowd->counts.members < crowd->limits.members);
    join_party(connection, has_room ? party : connection->address);
    return has_room;
}

/* So that a member is safe while its first body is still on the way. This decides nothing but the party.
 * libevent takes only whole lines from the buffer, so each is seen here first. */
static void peek_at_token(struct connection *connection, struct evbuffer *input) {
    char head[PEEKED_BYTES] = "\n";
    head[1 + MAX(0, evbuffer_copyout(input, head + 1, sizeof head - 2))] = '\0';
    char *line = strcasestr(head, "\n" AUTHORIZATION), *end = line ? strpbrk(line + 1, "\r\n") : NULL;
    if (!end)
        return;
    *end = '\0';
    connection->has_shown_token = true;
    const struct gate *gate = connection->crowd->gate;
    const char *token = gate_bearer(line + 1 + strlen(AUTHORIZATION));
    struct caller caller = {.role = ROLE_NONE};
    struct error ignored;
    if (token && gate->identify(gate->context, token, &caller, &ignored) == 0 && caller.role != ROLE_NONE)
        join_as(connection, &caller);
}

static void count_bytes(struct evbuffer *input, const struct evbuffer_cb_info *change, void *context) {
    struct connection *connection = context;
    struct crowd *crowd = connection->crowd;
    if (!change->n_added || !is_stranger(connection))
        return;
    bool is_early = connection->stranger_bytes < PEEKED_BYTES;
    connection->stranger_bytes += change->n_added;
    crowd->stranger_bytes += change->n_added;
    if (is_early && !connection->has_shown_token)
        peek_at_token(connection, input);
    if (crowd->stranger_bytes > MAX_STRANGERS_BYTES)
        push_out_stranger(crowd, true);
}

static void forget(struct evhttp_connection *http, void *context) {
    (void)http;
    struct connection *connection = context;
    evbuffer_remove_cb(bufferevent_get_input(connection->link), count_bytes, connection);
    leave_party(connection);
    connection->crowd->by_fd.items[connection->fd] = NULL;
    free(connection);
}

/* Only now, after libevent has accepted it and before it is read, has the link a descriptor. libevent 2.1
 * tells of a connection no earlier than its first request, but makes it the argument of the link's callbacks.
 */
static void arrive(evutil_socket_t fd, short what, void *context) {
    (void)fd, (void)what;
    struct connection *connection = context;
    struct crowd *crowd = connection->crowd;
    TAILQ_REMOVE(&crowd->arriving, connection, place);
    event_free(connection->arrival);
    void *http;
    bufferevent_getcb(connection->link, NULL, NULL, NULL, &http);
    bufferevent_decref(connection->link);
    if (!http) {
        free(connection);
        return;
    }
    char *address;
    evhttp_connection_get_peer(http, &address, &(ev_uint16_t){0});
    connection->address = &crowd->addresses[hash_bytes(address, strlen(address)) % ADDRESS_SLOTS];
    connection->fd = bufferevent_getfd(connection->link);
    while (crowd->by_fd.count <= (size_t)connection->fd)
        *LIST_APPEND(&crowd->by_fd) = NULL;
    crowd->by_fd.items[connection->fd] = connection;
    evhttp_connection_set_closecb(http, forget, connection);
    evbuffer_add_cb(bufferevent_get_input(connection->link), count_bytes, connection);
    join_party(connection, connection->address);
}

void crowd_admit(struct crowd *crowd, struct bufferevent *link) {
    /* Else a client that leaves a reply unread could fill the buffer without end. */
    bufferevent_setwatermark(link, EV_READ, 0, MAX_BODY_BYTES + 2 * MAX_HEADER_BYTES);
    bufferevent_incref(link);
    struct connection *connection = must_calloc(1, sizeof *connection);
    *connection = (struct connection){
        crowd, link, .arrival = event_new(bufferevent_get_base(link), -1, 0, arrive, connection)};
    TAILQ_INSERT_TAIL(&crowd->arriving, connection, place);
    event_active(connection->arrival, 0, 0);
}

int crowd_count(struct crowd *crowd, struct evhttp_request *http, struct exchange *exchange) {
    int fd = bufferevent_getfd(evhttp_connection_get_bufferevent(evhttp_request_get_connection(http)));
    struct connection *connection = crowd->by_fd.items[fd];
    connection->has_shown_token = false;
    if (!connection->party || !join_as(connection, &exchange->caller) || !connection->party)
        return exchange_fail(
            exchange, STATUS_TOO_MANY,
            "the server, or this token, has too many connections; close some, or try again shortly");
    struct pace pace = is_stranger(connection) ? crowd->limits.stranger_pace : crowd->limits.member_pace;
    if (!pace_allows(pace, &connection->party->paid_until_ns))
        return exchange_fail(
            exchange, STATUS_TOO_MANY, "over %jd requests a second came %s; slow down", pace.per_second,
            is_stranger(connection) ? "from this address without a valid token" : "with this token");
    return 0;
}

struct crowd_counts crowd_counts(const struct crowd *crowd) {
    return crowd->counts;
}

struct crowd *crowd_open(const struct gate *gate, struct crowd_limits limits) {
    struct crowd *crowd = must_calloc(1, sizeof *crowd);
    crowd->gate = gate;
    crowd->limits = limits;
    TAILQ_INIT(&crowd->arriving);
    TAILQ_INIT(&crowd->strangers);
    return crowd;
}

void crowd_close(struct crowd *crowd) {
    for (struct connection *connection = TAILQ_FIRST(&crowd->arriving), *next; connection;
         connection = next) {
        next = TAILQ_NEXT(connection, place);
        arrive(-1, 0, connection);
    }
    LIST_EACH (party, &crowd->members)
        free(*party);
    free(crowd->members.items);
    free(crowd->by_fd.items);
    intern_free(&crowd->member_names);
    free(crowd);
}
