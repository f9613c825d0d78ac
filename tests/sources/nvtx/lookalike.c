/* Data that begins as NVTX's table does, and is none. */

#include "probe/nvtx/abi.h"

static struct nv_tx_globals lookalike = {
    .state = NV_TX_STATE_COMPLETE,
    .callbacks_size = 16,
    .version_size = 24,
    .version = NV_TX_VERSION,
    .index = {0, &lookalike.slots[0], &lookalike.slots[1], &lookalike.slots[2]},
};

int changed_slots(void) {
    int count = 0;
    for (int i = 0; i < NV_TX_SLOT_COUNT; i++)
        count += ((void *volatile *)lookalike.slots)[i] != 0;
    return count;
}
