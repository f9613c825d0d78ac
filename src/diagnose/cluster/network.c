#include "diagnose/cluster/network.h"

#include "base/text.h"
#include "store/io/rows.h"
#include "store/metrics/rows.h"

/* Fewer errors, retransmits or segments than this may be chance. */
#define MIN_EVENTS 10
#define LOSSY_PERCENT 1
#define SLOW_RTT_NS MILLISECOND_NS
#define SLOW_RTT_TIMES 5

struct reading {
    struct network *network;
    const struct cluster *cluster;
    struct tally owners; /* size_t, by the id of an address */
};

static bool has_rows(const struct summary *summary) {
    return summary->tables[TABLE_CONNECTION_SUMMARY].count || summary->tables[TABLE_COUNTER_SUMMARY].count;
}

static uint32_t address_id(struct network *network, const struct names *names, uint32_t name) {
    const char *text = names_text(names, name);
    return intern_add(&network->addresses, text, strlen(text), NULL);
}

static void read_rank(const struct survey_row *row, void *context) {
    struct reading *reading = context;
    struct network *network = reading->network;
    if (!reading->cluster->ranks.items[row->process].count)
        return;
    for (EACH_ROW(const struct connection_summary_row, connection,
                  &row->summary.tables[TABLE_CONNECTION_SUMMARY])) {
        if (connection->merged)
            continue;
        /* Ranks on one host can have equal addresses, but not both of a connection. */
        uint32_t ends[] = {address_id(network, &row->names, connection->local),
                           address_id(network, &row->names, connection->peer)};
        *TALLY_ROW(&reading->owners, size_t, ends) = row->process;
        if (connection->sent_segments >= MIN_EVENTS && connection->sent_bytes > 0)
            *LIST_APPEND(&network->wires) = (struct wire){
                row->process,           0, ends[0], ends[1], connection->rtt_ns, connection->sent_segments,
                connection->retransmits};
    }
    for (EACH_ROW(const struct counter_summary_row, counter, &row->summary.tables[TABLE_COUNTER_SUMMARY])) {
        const char *name = names_text(&row->names, counter->name);
        if (!text_starts_with(name, "rdma.error.") ||
            !(counter->sum >= MIN_EVENTS && counter->sum < 0x1p62) ||
            (int64_t)counter->sum <= network->port_error_count)
            continue;
        free(network->port_errors);
        network->port_errors = must_format("`%s` of %s", name, names_text(&row->names, counter->series));
        network->port_error_count = (int64_t)counter->sum;
        network->port_process = row->process;
    }
}

static int compare_rtts(const void *left, const void *right) {
    return compare_numbers(((const struct wire *)left)->rtt_ns, ((const struct wire *)right)->rtt_ns);
}

/* The others lead to storage, loggers and the like. */
static void keep_those_between_ranks(struct network *network, const struct tally *owners) {
    size_t kept = 0;
    LIST_EACH (wire, &network->wires) {
        uint32_t far_end[] = {wire->peer, wire->local};
        const size_t *owner = TALLY_FIND(owners, size_t, far_end);
        if (owner && *owner != wire->from) {
            wire->to = *owner;
            network->wires.items[kept++] = *wire;
        }
    }
    network->wires.count = kept;
    rows_sort(network->wires.items, kept, sizeof(struct wire), compare_rtts);
}

static bool is_lossy(const struct wire *wire) {
    return wire->retransmits >= MIN_EVENTS && wire->retransmits >= wire->segments / 100 * LOSSY_PERCENT;
}

static bool lags(const struct network *network, const struct wire *wire) {
    return wire->rtt_ns >= SLOW_RTT_NS && wire->rtt_ns / SLOW_RTT_TIMES >= network->usual_rtt_ns &&
           wire->rtt_ns >= network->slowest->rtt_ns / SLOW_RTT_TIMES;
}

/* A bad link shows on all the connections of its rank, and on one of each peer's. */
static void find_suspects(struct network *network, size_t process_count) {
    AUTO_FREE size_t *marks = must_calloc(process_count, sizeof *marks);
    size_t most = 0;
    LIST_EACH (wire, &network->wires)
        if (network->lossiest ? is_lossy(wire) : network->slowest && lags(network, wire)) {
            marks[wire->from]++;
            marks[wire->to]++;
            most = MAX(most, MAX(marks[wire->from], marks[wire->to]));
        }
    for (size_t i = 0; most && i < process_count; i++)
        if (marks[i] == most)
            *LIST_APPEND(&network->suspects) = i;
    if (!most && network->port_errors)
        *LIST_APPEND(&network->suspects) = network->port_process;
}

int network_read(struct network *network, const struct job *job, struct error *err) {
    const struct manifest *manifest = profile_manifest(job->profile);
    struct reading reading = {.network = network, .cluster = job->overview->cluster};
    struct summary_survey survey = {SURVEY_TABLES(TABLE_CONNECTION_SUMMARY, TABLE_COUNTER_SUMMARY), has_rows,
                                    read_rank, &reading};
    int status = summary_survey(job->profile, manifest_all_processes(manifest), &survey, err);
    keep_those_between_ranks(network, &reading.owners);
    tally_free(&reading.owners);
    LIST_EACH (wire, &network->wires) {
        if (is_lossy(wire) && (!network->lossiest || wire->retransmits > network->lossiest->retransmits))
            network->lossiest = wire;
        if (wire->rtt_ns >= SLOW_RTT_NS)
            network->slowest = wire;
    }
    if (network->wires.count)
        network->usual_rtt_ns = network->wires.items[(network->wires.count - 1) / 4].rtt_ns;
    find_suspects(network, manifest->processes.count);
    return status;
}

static char *name_wire(const struct network *network, const struct job *job, const struct wire *wire) {
    AUTO_FREE char *from = name_process(job, wire->from);
    AUTO_FREE char *to = name_process(job, wire->to);
    return must_format("The connection from %s to %s (%s to %s)", from, to,
                       (const char *)intern_key(&network->addresses, wire->local),
                       (const char *)intern_key(&network->addresses, wire->peer));
}

void network_add_evidence(const struct network *network, const struct job *job, struct finding *finding) {
    if (network->lossiest) {
        AUTO_FREE char *wire = name_wire(network, job, network->lossiest);
        finding_add_evidence(finding, "retransmits", network->lossiest->retransmits, NULL,
                             "%s sent %s of its %s segments again", wire,
                             units_count(network->lossiest->retransmits).text,
                             units_count(network->lossiest->segments).text);
    }
    if (network->slowest) {
        AUTO_FREE char *wire = name_wire(network, job, network->slowest);
        AUTO_FREE char *others =
            lags(network, network->slowest)
                ? must_format(", and others %s", units_duration(network->usual_rtt_ns).text)
                : NULL;
        finding_add_evidence(finding, "rtt_ns", network->slowest->rtt_ns, NULL, "%s has a round trip of %s%s",
                             wire, units_duration(network->slowest->rtt_ns).text, others ?: "");
    }
    if (network->port_errors) {
        AUTO_FREE char *who = name_process(job, network->port_process);
        finding_add_evidence(finding, "rdma_errors", network->port_error_count, NULL,
                             "On the host of %s, %s rose by %s", who, network->port_errors,
                             units_count(network->port_error_count).text);
    }
}

void network_free(struct network *network) {
    free(network->wires.items);
    intern_free(&network->addresses);
    free(network->port_errors);
    free(network->suspects.items);
}
