#pragma once

#include "store/summary_rows.h"

/* One per kernel name, device and launch shape. */
struct kernel_shape_row {
    int64_t count, total_ns;
    uint32_t name, device;
    struct launch_shape shape;
};

#define KERNEL_SHAPE_COLUMNS                                                                                \
    NAMED("name_id", name), COLUMN(device), NAMED("grid_x", shape.grid[0]), NAMED("grid_y", shape.grid[1]), \
        NAMED("grid_z", shape.grid[2]), NAMED("block_x", shape.block[0]), NAMED("block_y", shape.block[1]), \
        NAMED("block_z", shape.block[2]), NAMED("registers", shape.registers),                              \
        NAMED("shared_bytes", shape.shared_bytes), COLUMN(count), COLUMN(total_ns)

/* Under 1 µs, under 10 µs and so on to 1 s, and the rest. */
#define DURATION_BUCKETS 8

/* One per bucket, shortest first: the kernels that took from `from_ns` to less than the next row's. */
struct kernel_duration_row {
    int64_t from_ns, count, total_ns;
};

#define KERNEL_DURATION_COLUMNS COLUMN(from_ns), COLUMN(count), COLUMN(total_ns)
