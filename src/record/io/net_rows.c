/* The source `net`: samples of TCP connections, and spans of RDMA verbs calls. */

#include "base/cleanup.h"
#include "base/clock.h"
#include "observe/io/subjects.h"
#include "observe/io/tcp_watch.h"
#include "record/io/rows.h"
#include "store/io/rows.h"

#define SAMPLES_PER_POLL 512

struct net_rows {
    struct target *target;
    struct tcp_watch *watch;
    tcp_sample_list samples;
    size_t stored; /* of those */
    char *lack;
    int64_t end_ns;
};

char *net_describe_lack(const struct error *why) {
    return must_format("sampled only, so it misses brief connections, the last bytes before a close, and "
                       "RDMA verbs calls: %s",
                       why->message);
}

struct net_rows *net_rows_open(struct target *target) {
    struct error lack = {0}, err;
    struct tcp_watch *watch = tcp_watch_start(&target->process, &lack, &err);
    if (!watch) {
        target_set_source(target, SOURCE_ID_NET, SOURCE_UNAVAILABLE, err.message, 0, 0);
        return NULL;
    }
    struct net_rows *rows = must_calloc(1, sizeof *rows);
    *rows = (struct net_rows){
        .target = target, .watch = watch, .lack = *lack.message ? net_describe_lack(&lack) : NULL};
    target_set_source(target, SOURCE_ID_NET, SOURCE_ON, rows->lack, clock_now_ns(), 0);
    return rows;
}

static uint32_t intern_endpoint(struct spool_stream *stream, int family, const __u8 *address, unsigned port) {
    char text[ENDPOINT_TEXT_SIZE];
    endpoint_format(family, address, port, text);
    return spool_intern_plain(stream, text);
}

/* Returns whether more wait. */
static bool store_samples(struct net_rows *rows, size_t limit) {
    struct spool_stream *stream = rows->target->stream;
    for (; limit && rows->stored < rows->samples.count; limit--) {
        const struct tcp_sample *sample = &rows->samples.items[rows->stored++];
        const struct endpoints *ends = &sample->ends;
        spool_add_row(stream, TABLE_CONNECTION_SAMPLES,
                      &(struct connection_sample_row){
                          .time_ns = sample->time_ns,
                          .sent_bytes = sample->added.sent_bytes,
                          .received_bytes = sample->added.received_bytes,
                          .sent_segments = sample->added.segments,
                          .retransmits = sample->added.retransmits,
                          .rtt_ns = sample->rtt_us * MICROSECOND_NS,
                          .unacked_bytes = sample->unacked_bytes,
                          .unread_bytes = sample->unread_bytes,
                          .connection = sample->connection,
                          .local = intern_endpoint(stream, ends->family, ends->local, ends->local_port),
                          .peer = intern_endpoint(stream, ends->family, ends->peer, ends->peer_port),
                          .state = sample->state ? spool_intern_plain(stream, sample->state) : 0,
                      });
        rows->target->events[SOURCE_ID_NET]++;
    }
    return rows->stored < rows->samples.count;
}

bool net_rows_poll(struct net_rows *rows) {
    if (rows->stored == rows->samples.count) {
        tcp_watch_take(rows->watch, &rows->samples);
        rows->stored = 0;
    }
    return store_samples(rows, SAMPLES_PER_POLL);
}

void net_rows_stop(struct net_rows *rows) {
    if (rows->end_ns)
        return;
    rows->end_ns = clock_now_ns();
    tcp_watch_stop(rows->watch);
}

void net_rows_close(struct net_rows *rows) {
    net_rows_stop(rows);
    store_samples(rows, SIZE_MAX);
    rows->target->dropped[SOURCE_ID_NET] += tcp_watch_end(rows->watch, &rows->samples);
    rows->stored = 0;
    store_samples(rows, SIZE_MAX);
    target_set_source(rows->target, SOURCE_ID_NET, SOURCE_ON, rows->lack, 0, rows->end_ns);
    free(rows->samples.items);
    free(rows->lack);
    free(rows);
}
