#pragma once

/* What the sources `net` and `metrics` say of the links between the ranks. */

#include "diagnose/cluster/parts.h"

/* One direction of a TCP connection between two ranks. */
struct wire {
    size_t from, to;
    uint32_t local, peer; /* ids in `addresses` */
    int64_t rtt_ns, segments, retransmits;
};

struct network {
    LIST(struct wire) wires;
    struct intern_table addresses;
    const struct wire *lossiest, *slowest; /* NULL unless notable */
    int64_t usual_rtt_ns;
    /* The RDMA counter of errors that rose most, or none. */
    char *port_errors;
    int64_t port_error_count;
    size_t port_process;
    process_list suspects; /* the ranks that all this points to, if it does */
};

/* The network needs freeing even if it fails. */
int network_read(struct network *network, const struct job *job, struct error *err);
void network_add_evidence(const struct network *network, const struct job *job, struct finding *finding);
void network_free(struct network *network);

static inline bool network_is_faulty(const struct network *network) {
    return network->lossiest || network->port_errors;
}
