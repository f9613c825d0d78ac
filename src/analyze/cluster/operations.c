/* What differs between operations. Sizes and factors are those of NVIDIA's nccl-tests. */

#include "analyze/cluster/matching.h"

#include "base/clock.h"

#include <math.h>
#include <sys/param.h>

enum bus_factor { FACTOR_NONE, FACTOR_ONE, FACTOR_OTHERS, FACTOR_TWICE_OTHERS };
/* Which buffer holds the whole array, of which the other may hold one rank's part. */
enum whole_buffer { WHOLE_IN_EITHER, WHOLE_IN_OUTPUT, WHOLE_IN_ROOT };

static const struct {
    struct operation_traits traits;
    enum bus_factor factor;
    enum whole_buffer whole;
} operations[] = {
    [COLLECTIVE_ALL_REDUCE] = {{.equal_sizes = true}, FACTOR_TWICE_OTHERS, WHOLE_IN_EITHER},
    [COLLECTIVE_ALL_GATHER] = {{.equal_sizes = true}, FACTOR_OTHERS, WHOLE_IN_OUTPUT},
    [COLLECTIVE_REDUCE_SCATTER] = {{.equal_sizes = true}, FACTOR_OTHERS, WHOLE_IN_EITHER},
    [COLLECTIVE_ALL_TO_ALL] = {{.uneven = true}, FACTOR_OTHERS, WHOLE_IN_EITHER},
    [COLLECTIVE_BROADCAST] = {{.equal_sizes = true, .one_way = true}, FACTOR_ONE, WHOLE_IN_EITHER},
    [COLLECTIVE_REDUCE] = {{.equal_sizes = true, .one_way = true}, FACTOR_ONE, WHOLE_IN_EITHER},
    [COLLECTIVE_GATHER] = {{.one_way = true}, FACTOR_OTHERS, WHOLE_IN_OUTPUT},
    [COLLECTIVE_SCATTER] = {{.one_way = true}, FACTOR_OTHERS, WHOLE_IN_ROOT},
    [COLLECTIVE_SEND] = {{.equal_sizes = true, .one_way = true}, FACTOR_ONE, WHOLE_IN_EITHER},
    [COLLECTIVE_RECV] = {{.equal_sizes = true, .one_way = true}, FACTOR_ONE, WHOLE_IN_EITHER},
    [COLLECTIVE_SEND_RECV] = {{.uneven = true}, FACTOR_ONE, WHOLE_IN_EITHER},
};

struct operation_traits operation_traits(enum collective_operation operation) {
    return operations[operation].traits;
}

static int64_t of_all_ranks(int64_t bytes, uint32_t group_size) {
    int64_t total;
    return __builtin_mul_overflow(bytes, (int64_t)group_size, &total) ? 0 : total;
}

int64_t arrival_bytes(const struct arrival *arrival, uint32_t group_size) {
    int64_t in = arrival->in_bytes, out = arrival->out_bytes;
    switch (operations[arrival->operation].whole) {
    case WHOLE_IN_OUTPUT:
        return out > in ? out : of_all_ranks(in, group_size);
    case WHOLE_IN_ROOT:
        return in > out ? in : of_all_ranks(out, group_size);
    default:
        return arrival->operation == COLLECTIVE_BARRIER ? 0 : MAX(in, out);
    }
}

double traffic_bus_bandwidth(const struct traffic *traffic) {
    enum bus_factor factor = operations[traffic->operation].factor;
    if (!traffic->bytes || !traffic->transfer_ns || factor == FACTOR_NONE || traffic->group_size == 1)
        return NAN;
    /* The factors grow with the group, so its least possible size keeps a lower bound true. */
    double ranks = traffic->group_size ? traffic->group_size : MAX(traffic->ranks_seen, 2);
    double others = (ranks - 1) / ranks;
    return (double)traffic->bytes * (double)traffic->count * SECOND_NS / (double)traffic->transfer_ns *
           (factor == FACTOR_ONE      ? 1
            : factor == FACTOR_OTHERS ? others
                                      : 2 * others);
}
