#pragma once

/* Finds where one device runs a model again and again on small inputs. A model's layers repeat too, so it
 * looks for what happens once in a pass: an input, an output, a call of the whole model, or the gathering of
 * results. */

#include "store/summary/spots/marks.h"
#include "store/summary/spots/rows.h"
#include "store/summary/sweep.h"

#define REMEMBERED_SHAPES 256
#define CUT_KINDS (SPOT_GATHERED_LOOP - FIRST_LOOP_SPOT)

/* Running sums, so that a stretch is the difference of two. */
struct loop_sums {
    int64_t kernels, time_ns, idle_ns;
    int64_t product_ns, small_product_ns, repeated_products, thread_changes;
    int64_t marked[MARK_COUNT];
};

/* Just before a piece of work. */
struct loop_point {
    struct loop_sums sums;
    int64_t time_ns, launched_ns;
};

/* Passes with equally many products, from one kind of cut to the next. */
struct pass_run {
    struct loop_point start, pass_start;
    int64_t passes, products_each;
    bool is_open;
};

struct found_loop {
    enum spot_kind kind;
    int64_t passes; /* 0 if unknown */
    struct loop_sums sums;
    int64_t start_ns, end_ns, first_launch_ns, last_launch_ns;
    uint32_t device, tid;
    uint32_t name, frame; /* of its last product, and of the loop if calls are traced */
};

/* Zero it, then set the first two. */
struct loops {
    void (*take)(void *context, const struct found_loop *loop);
    void *context;

    struct loop_point now, stretch_start; /* since the last turn, wait or gathering */
    struct pass_run runs[CUT_KINDS];
    int64_t shape_seen[REMEMBERED_SHAPES]; /* the ordinal of the last product of each hash */
    int64_t pieces;                        /* that the latest kernels have concatenated */
    uint32_t device, tid, product_name, product_frame;
    bool in_step;
};

/* What the host did between the last launch and this one. */
struct host_news {
    bool is_in_step, step_changed; /* of marked steps */
    bool has_synchronised, calls_model, picks_item, looks_up;
};

/* `frame` is where the model was called from, or 0. `sm_count` may be 0. */
void loops_add(struct loops *loops, const struct gpu_work *work, unsigned marks, struct host_news news,
               uint32_t frame, int64_t sm_count);
void loops_finish(struct loops *loops);
