#pragma once

/* One library's NVTX slots. Its library must stay loaded during each call. */

#include "probe/nvtx/abi.h"

#include <stdbool.h>
#include <stddef.h>

struct table {
    unsigned number;
    uintptr_t library_start, library_end;
    struct nv_tx_globals *globals; /* NULL in an older libnvToolsExt */
    size_t slot_count;
    struct slot {
        void *_Atomic *address;
        void *ours, *original;
    } slots[NV_TX_SLOT_COUNT];
};

enum table_owner {
    OWNER_NONE,    /* it found no tool */
    OWNER_NOT_YET, /* it has not been called, so it has not looked for one */
    OWNER_UNSURE,  /* it is looking */
    OWNER_PROBE,
    OWNER_OTHER_TOOL,
};

/* For what scan_older_library found. */
void table_add_modules(struct table *table, void ***const *modules);
/* False while the loader is still relocating it, and for what only looked like a table. Ask before the rest.
 */
bool table_is_ready(struct table *table);

enum table_owner table_owner(const struct table *table);
void table_hook(struct table *table);
/* Once calls are off. */
void table_unhook(struct table *table);
