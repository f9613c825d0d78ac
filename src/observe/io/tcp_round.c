#include "observe/io/tcp_round.h"

#include "base/clock.h"

#include <bpf/bpf.h>
#include <stdlib.h>

#define MAX_WAITING_SAMPLES 200000

static void sample(struct connection *connection) {
    struct tcp_watch *owner = connection->owner;
    if (owner->samples.count < MAX_WAITING_SAMPLES)
        *LIST_APPEND(&owner->samples) = connection_take_sample(connection);
    else
        owner->dropped++;
}

static void take_event(struct network *network, struct tcp_watch *watch, const struct tcp_reading *reading) {
    struct connection *connection = connections_get(&network->connections, reading);
    bool opens = reading->head.kind == RECORD_TCP_OPENED;
    if (!connection || (connection->is_final && !opens))
        return;
    /* A socket may be connected again after a failure. */
    if (connection->is_final)
        *connection = (struct connection){.latest = *reading};
    if (!connection->owner) {
        connection->owner = watch;
        connection->is_followed = true;
    }
    if (opens)
        return;
    connection_update(connection, reading);
    sample(connection);
    connection->is_final = true;
}

void tcp_take_events(struct network *network) {
    LIST_EACH (each, &network->watches) {
        struct subscription *subscription = (*each)->subscription;
        if (!subscription)
            continue;
        subscription_fetch(subscription);
        for (const struct record_head *head; (head = subscription_next(subscription));)
            take_event(network, *each, (const struct tcp_reading *)head);
    }
}

/* A forked worker holds all of its parent's sockets, and seldom uses them. */
static void find_holders(struct network *network) {
    LIST_EACH (connection, &network->connections.list)
        connection->holder = connection->owner && !connection->owner->is_searched ? connection->owner : NULL;
    inode_list inodes = {0};
    LIST_EACH (each, &network->watches) {
        struct tcp_watch *watch = *each;
        if (!watch->is_searched)
            continue;
        inodes.count = 0;
        list_socket_inodes(watch->process, &inodes);
        LIST_EACH (inode, &inodes) {
            struct connection *held = connections_find(&network->connections, *inode);
            if (held && (!held->holder || held->holder->parent_pid == watch->process->pid ||
                         (held->owner == watch && held->holder->process->pid != watch->parent_pid)))
                held->holder = watch;
        }
    }
    free(inodes.items);
}

/* So that eBPF sends its last counts. */
static void follow(struct connection *connection) {
    const struct subscription *subscription = connection->owner->subscription;
    const struct tcp_reading *reading = &connection->latest;
    connection->is_followed = true;
    if (!subscription)
        return;
    struct traced_socket socket = {reading->inode, subscription->ticket, reading->ends.local_port,
                                   reading->ends.peer_port};
    if (bpf_map_update_elem(tracer_map_fd(subscription->tracer, "sockets"), &reading->cookie, &socket,
                            BPF_ANY) < 0)
        connection->owner->dropped++;
}

static void settle(struct connection *connection) {
    if (connection->holder && connection->holder != connection->owner) {
        connection->owner = connection->holder;
        connection->is_followed = false;
    }
    if (!connection->owner || connection->is_final)
        return;
    if (!connection->rounds_missed && !connection->is_followed)
        follow(connection);
    bool is_last_round = connection->owner->stage == WATCH_IN_LAST_ROUND;
    if (connection->rounds_missed > !is_last_round && connection->latest.state != BPF_TCP_CLOSE) {
        struct tcp_reading closed = connection->latest;
        closed.time_ns = clock_now_ns();
        closed.state = BPF_TCP_CLOSE;
        closed.unacked_bytes = closed.unread_bytes = 0;
        connection_update(connection, &closed);
    }
    /* An idle one is listed once, when all the processes that hold it have joined. */
    if (connection->has_changed || (!connection->id && (connection->rounds_seen > 2 || is_last_round)))
        sample(connection);
}

static bool read_sockets(struct network *network) {
    tcp_reading_list readings = {0};
    bool answered = tcp_diag_dump(network->diag_fd, false, &readings);
    LIST_EACH (connection, &network->connections.list)
        connection->rounds_missed += answered;
    LIST_EACH (reading, &readings) {
        struct connection *connection = connections_get(&network->connections, reading);
        if (!connection || connection->is_final)
            continue;
        if (!network->has_baseline)
            connection->sampled = tcp_counts_of(reading);
        connection->rounds_missed = 0;
        connection->rounds_seen++;
        connection_update(connection, reading);
    }
    network->has_baseline |= answered;
    free(readings.items);
    return answered;
}

/* Another process takes over the connections of one that ended, but not at the end of the capture. */
static void release(struct network *network, struct tcp_watch *watch) {
    bool lives = !process_program_ended(watch->process);
    LIST_EACH (connection, &network->connections.list)
        if (connection->owner == watch) {
            connection->owner = NULL;
            connection->is_final |= lives;
        }
    watch->stage = WATCH_ENDED;
}

bool tcp_run_round(struct network *network, bool searches_all) {
    LIST_EACH (each, &network->watches) {
        struct tcp_watch *watch = *each;
        bool stops = watch->wants_to_stop;
        watch->is_searched = searches_all || stops || watch->stage == WATCH_STARTING;
        watch->stage = stops ? WATCH_IN_LAST_ROUND : WATCH_RUNNING;
    }
    tcp_take_events(network);
    bool answered = read_sockets(network);
    LIST_EACH (each, &network->watches)
        if ((*each)->stage == WATCH_IN_LAST_ROUND && (*each)->subscription)
            subscription_stop((*each)->subscription);
    tcp_take_events(network);
    find_holders(network);
    LIST_EACH (connection, &network->connections.list)
        settle(connection);
    size_t kept = 0;
    LIST_EACH (each, &network->watches)
        if ((*each)->stage == WATCH_IN_LAST_ROUND)
            release(network, *each);
        else
            network->watches.items[kept++] = *each;
    network->watches.count = kept;
    connections_prune(&network->connections);
    return answered;
}
