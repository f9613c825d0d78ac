#include "observe/io/connections.h"

#include "base/clock.h"

#include <linux/bpf.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/param.h>

/* One that is forgotten too soon would be counted twice: a dump may skip it, or its close be still on the
 * way. */
#define ROUNDS_REMEMBERED 3
#define REMEMBERED_NS (500 * MILLISECOND_NS)

static const char *const state_names[] = {
    [BPF_TCP_ESTABLISHED] = "established",
    [BPF_TCP_SYN_SENT] = "syn_sent",
    [BPF_TCP_FIN_WAIT1] = "fin_wait1",
    [BPF_TCP_FIN_WAIT2] = "fin_wait2",
    [BPF_TCP_CLOSE] = "closed",
    [BPF_TCP_CLOSE_WAIT] = "close_wait",
    [BPF_TCP_LAST_ACK] = "last_ack",
    [BPF_TCP_CLOSING] = "closing",
    [BPF_TCP_SYN_RECV] = "syn_recv",
};

/* What this host itself dropped is transmitted again without counting as a retransmit, so the sequence
 * numbers set a limit. They alone would take SYN and FIN for bytes, as the count of received bytes does FIN.
 */
struct tcp_counts tcp_counts_of(const struct tcp_reading *reading) {
    return (struct tcp_counts){
        .sent_bytes = (int64_t)MIN(reading->transmitted_bytes - reading->retransmitted_bytes,
                                   reading->acked_bytes + reading->in_flight_bytes),
        .received_bytes = (int64_t)reading->received_bytes - (reading->has_fin && reading->received_bytes),
        .segments = reading->segments,
        .retransmits = reading->retransmits,
    };
}

struct connection *connections_find(const struct connections *table, uint64_t inode) {
    uint32_t id = intern_find(&table->inodes, &inode, sizeof inode);
    return id ? &table->list.items[id - 1] : NULL;
}

static struct connection *add(struct connections *table, const struct connection *connection) {
    bool is_new;
    intern_add(&table->inodes, &connection->latest.inode, sizeof connection->latest.inode, NULL);
    uint32_t id = intern_add(&table->ends, &connection->latest.ends, sizeof connection->latest.ends, &is_new);
    *(is_new ? LIST_APPEND(&table->place_of_ends) : &table->place_of_ends.items[id - 1]) = table->list.count;
    struct connection *added = LIST_APPEND(&table->list);
    *added = *connection;
    return added;
}

/* A socket loses its inode when the job closes it, and may go on sending. */
struct connection *connections_get(struct connections *table, const struct tcp_reading *reading) {
    if (!reading->inode) {
        uint32_t id = intern_find(&table->ends, &reading->ends, sizeof reading->ends);
        return id ? &table->list.items[table->place_of_ends.items[id - 1]] : NULL;
    }
    struct connection *known = connections_find(table, reading->inode);
    return known ? known : add(table, &(struct connection){.latest = *reading});
}

void connections_prune(struct connections *table) {
    struct connections kept = {0};
    int64_t oldest_ns = clock_now_ns() - REMEMBERED_NS;
    LIST_EACH (connection, &table->list)
        if (connection->rounds_missed < ROUNDS_REMEMBERED || connection->latest.time_ns > oldest_ns)
            add(&kept, connection);
    connections_free(table);
    *table = kept;
}

void connections_free(struct connections *table) {
    free(table->list.items);
    intern_free(&table->inodes);
    intern_free(&table->ends);
    free(table->place_of_ends.items);
}

/* Readings come two ways, so one may be older than the last, and then adds nothing. The narrow counts wrap.
 */
static struct tcp_counts counts_since(const struct tcp_counts *before, const struct tcp_reading *reading) {
    struct tcp_counts now = tcp_counts_of(reading);
    /* sock_diag reads the state before the counts, so it can take a FIN that comes between them for a byte.
     */
    int64_t least_received = reading->has_fin ? -1 : 0;
    return (struct tcp_counts){MAX(now.sent_bytes - before->sent_bytes, 0),
                               MAX(now.received_bytes - before->received_bytes, least_received),
                               MAX((int32_t)(now.segments - before->segments), 0),
                               MAX((int32_t)(now.retransmits - before->retransmits), 0)};
}

void connection_update(struct connection *connection, const struct tcp_reading *reading) {
    struct tcp_reading before = connection->latest;
    struct tcp_counts added = counts_since(&connection->sampled, reading);
    connection->has_changed |=
        added.sent_bytes || added.received_bytes || added.retransmits || reading->state != before.state ||
        reading->unacked_bytes != before.unacked_bytes || reading->unread_bytes != before.unread_bytes;
    connection->latest = *reading;
    connection->latest.inode = before.inode;
    connection->latest.ends = before.ends;
}

struct tcp_sample connection_take_sample(struct connection *connection) {
    static _Atomic uint32_t last_id;
    const struct tcp_reading *reading = &connection->latest;
    struct tcp_counts *sampled = &connection->sampled, added = counts_since(sampled, reading);
    sampled->sent_bytes += added.sent_bytes;
    sampled->received_bytes += added.received_bytes;
    sampled->segments += added.segments;
    sampled->retransmits += added.retransmits;
    connection->has_changed = false;
    connection->id = connection->id ? connection->id : ++last_id;
    return (struct tcp_sample){
        .time_ns = reading->time_ns,
        .connection = connection->id,
        .ends = reading->ends,
        .added = added,
        .rtt_us = reading->rtt_us,
        .unacked_bytes = reading->unacked_bytes,
        .unread_bytes = reading->unread_bytes,
        .state = reading->state < COUNT_OF(state_names) ? state_names[reading->state] : NULL,
    };
}
