#include "record/torch/collectives.h"

#include "base/cleanup.h"
#include "record/torch/inputs.h"
#include "store/summary/collectives.h"

#include <sys/param.h>

/* As PyTorch's profiler, which shortens a longer list of ranks. */
#define MAX_LISTED_RANKS 30
/* Sequence numbers make every spec new, so equal ones are sought among the latest only. */
#define MAX_REMEMBERED_SPECS 4096

/* The call within which the range was made: its thread's last before it. */
static struct collective_call *find_call(struct collective_calls *calls,
                                         const struct torch_collective *part) {
    for (size_t back = 1; back <= MIN(calls->count, RECENT_COLLECTIVE_CALLS); back++) {
        struct collective_call *call = &calls->recent[(calls->count - back) % RECENT_COLLECTIVE_CALLS];
        if (call->facts.creator == part->creator && call->facts.serial < part->serial)
            return call;
    }
    return NULL;
}

/* "[0, 2, 4]". PyTorch gives no stride for ranks that are not evenly spaced. */
static uint32_t list_ranks(struct spool_stream *stream, const struct torch_collective *facts) {
    if (facts->group_size <= 0 || facts->first_rank < 0 || facts->rank_stride <= 0)
        return 0;
    AUTO_FREE char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    for (int64_t i = 0; i < facts->group_size; i++) {
        fputs(i ? ", " : "[", out);
        if (i == MAX_LISTED_RANKS - 1 && facts->group_size > MAX_LISTED_RANKS) {
            fputs("..., ", out);
            i = facts->group_size - 1;
        }
        fprintf(out, "%jd", facts->first_rank + i * facts->rank_stride);
    }
    fputc(']', out);
    fclose(out);
    return spool_intern_plain(stream, text);
}

static uint32_t store_spec(struct collective_calls *calls, struct probe_rows *rows,
                           const struct torch_collective *facts, uint32_t operation) {
    struct collective_spec_row spec = {
        .in_bytes = MAX(facts->in_bytes, 0),
        .out_bytes = MAX(facts->out_bytes, 0),
        .sequence = MAX(facts->sequence, 0),
        .operation = operation,
        .data_type = facts->type ? inputs_type_name(rows, facts->type - 1) : 0,
        .group = facts->group ? probe_rows_name(rows, facts->group) : 0,
        .group_ranks = list_ranks(rows->target->stream, facts),
        .group_size = MAX(facts->group_size, 0),
    };
    if (calls->specs.keys.count == MAX_REMEMBERED_SPECS) {
        calls->forgotten_specs += MAX_REMEMBERED_SPECS;
        intern_free(&calls->specs);
    }
    bool is_new;
    uint32_t id = calls->forgotten_specs + intern_add(&calls->specs, &spec, sizeof spec, &is_new);
    spec.id = id;
    if (is_new)
        spool_add_row(rows->target->stream, TABLE_COLLECTIVE_SPECS, &spec);
    return id;
}

static void take_group(struct torch_collective *facts, const struct torch_collective *from) {
    facts->group = from->group ? from->group : facts->group;
    facts->group_size = from->group_size > 0 ? from->group_size : facts->group_size;
    facts->first_rank = from->first_rank;
    facts->rank_stride = from->rank_stride;
    facts->sequence = from->sequence;
}

uint32_t collective_calls_add(struct collective_calls *calls, struct probe_rows *rows,
                              const struct torch_collective *part, uint32_t name) {
    if (part->role == TORCH_COLLECTIVE_CALL) {
        calls->recent[calls->count++ % RECENT_COLLECTIVE_CALLS] = (struct collective_call){*part, name, true};
        return 0;
    }
    struct collective_call *call = find_call(calls, part);
    struct torch_collective facts = *part;
    /* What runs on the host is what travels: gloo makes a reduce-scatter of all-reduces. */
    if (collective_runs_on_host(spool_name_text(rows->target->stream, name))) {
        if (call)
            take_group(&facts, &call->facts);
        return store_spec(calls, rows, &facts, name);
    }
    /* A batch of collectives is launched once its calls have returned. */
    if (!call || !call->is_open)
        return store_spec(calls, rows, &facts, part->role == TORCH_COLLECTIVE_WORK ? name : 0);
    if (part->role == TORCH_COLLECTIVE_PARAMETERS)
        take_group(&call->facts, part);
    return store_spec(calls, rows, &call->facts, call->name);
}

void collective_calls_end(struct collective_calls *calls, uint64_t serial) {
    for (size_t back = 1; back <= MIN(calls->count, RECENT_COLLECTIVE_CALLS); back++) {
        struct collective_call *call = &calls->recent[(calls->count - back) % RECENT_COLLECTIVE_CALLS];
        if (call->facts.serial == serial) {
            call->is_open = false;
            return;
        }
    }
}
