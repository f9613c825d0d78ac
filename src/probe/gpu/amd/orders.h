#pragma once

/* What recent calls asked of the GPU. roctracer's record of the work lacks that: a kernel's grid, and whether
 * a copy's other side is the host. For any thread. */

#include <stdbool.h>
#include <stdint.h>

struct work_order {
    uint32_t grid[3], block[3], shared_bytes;
    uint32_t direction; /* AMD_HOST_TO_DEVICE, AMD_DEVICE_TO_HOST, or neither */
};

/* An order is awaited if it is sure to give a record. */
void orders_add(uint32_t correlation_id, const struct work_order *order, bool is_awaited);
/* The order is awaited no longer. False if it is unknown, or was pushed out by later ones. */
bool orders_fulfil(uint32_t correlation_id, struct work_order *order_ret);
bool orders_are_awaited(void);
/* Awaits none of them, and returns how many that were. */
int orders_give_up(void);
