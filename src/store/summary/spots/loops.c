#include "store/summary/spots/loops.h"

#include "base/hash.h"
#include "store/summary/delays/rows.h"

#include <sys/param.h>

#define MIN_PASSES 4
#define MIN_BARE_PRODUCTS 24
/* Libraries cut a small product into as many blocks as the card has room for, so its time says more. */
#define SMALL_PRODUCT_NS 50000
#define MIN_SMALL_PERCENT 70
/* A value, a flag or a length. */
#define SCALAR_BYTES 8
/* Products that a head runs on the gathered results. */
#define HEAD_PRODUCTS 2

static struct loop_sums sums_between(const struct loop_point *start, const struct loop_point *end) {
    struct loop_sums sums = end->sums;
    for (size_t i = 0; i < sizeof sums / sizeof(int64_t); i++)
        ((int64_t *)&sums)[i] -= ((const int64_t *)&start->sums)[i];
    return sums;
}

static int64_t products_since(const struct loops *loops, const struct loop_point *start) {
    return loops->now.sums.marked[MARK_PRODUCT] - start->sums.marked[MARK_PRODUCT];
}

/* Each token, and each state of a recurrent net, needs the one before. */
static bool is_chained(const struct loop_sums *sums, enum spot_kind kind, int64_t passes) {
    const int64_t *marked = sums->marked;
    int64_t often = MAX(passes / 2, 1);
    bool has_inputs = marked[MARK_UPLOAD] >= often && kind != SPOT_BARE_LOOP;
    bool decodes = marked[MARK_ATTENTION] && marked[MARK_CHOICE] >= often && !has_inputs;
    return decodes || marked[MARK_KV_CACHE] || (marked[MARK_RECURRENT] >= often && !has_inputs);
}

/* Layers can do each of these things too, but seldom with what is asked for here. */
static bool cuts_passes(const struct loops *loops, const struct loop_sums *sums, enum spot_kind kind,
                        int64_t passes) {
    const int64_t *marked = sums->marked;
    switch (kind) {
    case SPOT_LOOP_OF_INPUTS:
        return marked[MARK_DOWNLOAD] >= passes - 1 || (loops->in_step && marked[MARK_LOOKUP] >= passes - 1);
    case SPOT_LOOP_OF_PICKS:
        return !marked[MARK_ATTENTION] && (loops->in_step || marked[MARK_VECTOR] >= passes) &&
               !sums->thread_changes;
    case SPOT_LOOP_OF_CALLS:
    case SPOT_LOOP_OF_OUTPUTS:
        return loops->in_step;
    default:
        return sums->repeated_products >= marked[MARK_PRODUCT] / 2 && !sums->thread_changes;
    }
}

static void offer(const struct loops *loops, enum spot_kind kind, int64_t passes,
                  const struct loop_point *start, const struct loop_point *end) {
    struct loop_sums sums = sums_between(start, end);
    if (sums.small_product_ns < sums.product_ns / 100 * MIN_SMALL_PERCENT ||
        is_chained(&sums, kind, passes) || !cuts_passes(loops, &sums, kind, passes))
        return;
    loops->take(loops->context, &(struct found_loop){kind, passes, sums, start->time_ns, end->time_ns,
                                                     start->launched_ns, end->launched_ns, loops->device,
                                                     loops->tid, loops->product_name, loops->product_frame});
}

static void end_run(struct loops *loops, enum spot_kind kind) {
    struct pass_run *run = &loops->runs[kind - FIRST_LOOP_SPOT];
    if (run->passes >= MIN_PASSES)
        offer(loops, kind, run->passes, &run->start, &run->pass_start);
    run->passes = 0;
}

/* Cuts with no product between them are one. */
static void cut(struct loops *loops, enum spot_kind kind) {
    struct pass_run *run = &loops->runs[kind - FIRST_LOOP_SPOT];
    int64_t products = products_since(loops, &run->pass_start);
    if (run->is_open && !products)
        return;
    if (run->is_open) {
        if (products != run->products_each)
            end_run(loops, kind);
        if (!run->passes++)
            run->start = run->pass_start;
        run->products_each = products;
    }
    run->is_open = true;
    run->pass_start = loops->now;
}

/* A turn is a stretch whose passes could have been one: up to a new step or an update. */
static void end_turn(struct loops *loops) {
    for (enum spot_kind kind = FIRST_LOOP_SPOT; kind < SPOT_GATHERED_LOOP; kind++) {
        struct pass_run *run = &loops->runs[kind - FIRST_LOOP_SPOT];
        if (run->is_open)
            cut(loops, kind);
        end_run(loops, kind);
        run->is_open = false;
    }
}

static void end_stretch(struct loops *loops) {
    if (products_since(loops, &loops->stretch_start) >= MIN_BARE_PRODUCTS)
        offer(loops, SPOT_BARE_LOOP, 0, &loops->stretch_start, &loops->now);
    loops->stretch_start = loops->now;
}

static void gather(struct loops *loops) {
    int64_t pieces = loops->pieces, products = products_since(loops, &loops->stretch_start);
    loops->pieces = 0;
    if (pieces < MIN_PASSES || products < pieces ||
        products % pieces > (pieces < 2 * MIN_PASSES ? 0 : HEAD_PRODUCTS))
        return;
    offer(loops, SPOT_GATHERED_LOOP, pieces, &loops->stretch_start, &loops->now);
    end_stretch(loops);
}

static void add_product(struct loops *loops, const struct gpu_event_row *event, unsigned marks,
                        int64_t sm_count) {
    struct loop_sums *sums = &loops->now.sums;
    int64_t ns = event->end_ns - event->start_ns;
    double blocks = (double)event->grid[0] * event->grid[1] * event->grid[2];
    bool is_small =
        ns < SMALL_PRODUCT_NS || has_mark(marks, MARK_VECTOR) || (blocks && 3 * blocks <= (double)sm_count);
    sums->product_ns += ns;
    sums->small_product_ns += is_small ? ns : 0;
    uint64_t shape = hash_word(hash_bytes(event->grid, sizeof event->grid), event->name);
    int64_t *seen = &loops->shape_seen[shape % REMEMBERED_SHAPES];
    sums->repeated_products += *seen > loops->stretch_start.sums.marked[MARK_PRODUCT];
    *seen = sums->marked[MARK_PRODUCT];
    loops->product_name = event->name;
}

static void add_work(struct loops *loops, const struct gpu_work *work, unsigned marks) {
    const struct gpu_event_row *event = work->event;
    struct loop_sums *sums = &loops->now.sums;
    sums->kernels += event->kind == GPU_EVENT_KERNEL;
    sums->time_ns += MAX(event->end_ns - loops->now.time_ns, 0);
    for (unsigned left = marks; left; left &= left - 1)
        sums->marked[__builtin_ctz(left)]++;
    if (work->launch) {
        sums->thread_changes += loops->tid && loops->tid != work->launch->tid;
        loops->tid = work->launch->tid;
    }
    loops->now.time_ns = MAX(loops->now.time_ns, event->end_ns);
}

void loops_add(struct loops *loops, const struct gpu_work *work, unsigned marks, struct host_news news,
               uint32_t frame, int64_t sm_count) {
    const struct gpu_event_row *event = work->event;
    const struct found_gap *gap = &work->device_gap;
    bool concatenates = has_mark(marks, MARK_CONCATENATION);
    if (loops->pieces && !concatenates)
        gather(loops);
    bool turns = news.step_changed || has_mark(marks, MARK_OPTIMIZER);
    if (turns)
        end_turn(loops);
    /* Results that are kept stay on the GPU, so a wait for them ends their loop. */
    if (turns || news.has_synchronised || has_mark(marks, MARK_DOWNLOAD))
        end_stretch(loops);

    int64_t gap_ns = gap->end_ns - gap->start_ns;
    if (gap_ns < STALL_NS && !news.step_changed) {
        loops->now.sums.idle_ns += gap_ns;
        loops->now.sums.time_ns += gap_ns;
    }
    loops->now.time_ns = MAX(loops->now.time_ns, event->start_ns);
    loops->now.launched_ns = work->launch ? work->launch->start_ns : event->start_ns;
    loops->device = event->device;
    loops->in_step = news.is_in_step;
    if (!products_since(loops, &loops->stretch_start))
        loops->stretch_start = loops->now;

    marks |= news.looks_up << MARK_LOOKUP;
    bool has_data = event->bytes > SCALAR_BYTES;
    if (news.calls_model)
        cut(loops, SPOT_LOOP_OF_CALLS);
    if (news.picks_item)
        cut(loops, SPOT_LOOP_OF_PICKS);
    if (has_mark(marks, MARK_LOOKUP) || (has_mark(marks, MARK_UPLOAD) && has_data))
        cut(loops, SPOT_LOOP_OF_INPUTS);
    /* An output ends a pass, so the first begins with the step. */
    if (news.step_changed)
        cut(loops, SPOT_LOOP_OF_OUTPUTS);
    add_work(loops, work, marks);
    if (has_mark(marks, MARK_DOWNLOAD) && has_data)
        cut(loops, SPOT_LOOP_OF_OUTPUTS);
    if (has_mark(marks, MARK_PRODUCT)) {
        add_product(loops, event, marks, sm_count);
        loops->product_frame = frame;
    }
    /* PyTorch gives each piece a row of the grid, and takes several launches for very many. */
    loops->pieces += concatenates ? event->grid[1] : 0;
}

void loops_finish(struct loops *loops) {
    gather(loops);
    end_turn(loops);
    end_stretch(loops);
}
