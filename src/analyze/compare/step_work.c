/* Gives each GPU event to the step whose summary counts it. */

#include "analyze/compare/host_work.h"
#include "store/summary/steps/marks.h"
#include "store/summary/sweep.h"

#include <stdlib.h>

#define NO_STEP SIZE_MAX

struct filling {
    struct host_work host;
    struct marks marks;
    struct row_list marked_steps;
    struct tally comm_names;
    /* Of inferred steps: how many have begun, and the events that the last of them still lacks. */
    size_t begun;
    int64_t events_left;
};

static void take_span(void *context, const struct span_row *span) {
    struct filling *filling = context;
    if (span->kind == SPAN_STEP)
        marks_add(&filling->marks, span, &filling->marked_steps);
    host_work_add_span(&filling->host, span);
    const struct ledger_watcher *watcher = &filling->host.ledger->watcher;
    if (watcher->see_span)
        watcher->see_span(watcher->context, span);
}

static size_t find_marked_step(struct filling *filling, const struct gpu_work *work) {
    int64_t launched_ns = work->launch ? work->launch->start_ns : work->event->start_ns;
    uint32_t step = work->launched_early ? 0 : marks_find(&filling->marks, launched_ns)->step;
    return step ? step - 1 : NO_STEP;
}

/* An inferred step is a run of events, which its times alone do not bound where streams overlap. */
static size_t find_inferred_step(struct filling *filling, const struct step_view *view,
                                 const struct gpu_event_row *event) {
    while (filling->events_left <= 0) {
        if (filling->begun == view->steps.count ||
            event->start_ns < view->steps.items[filling->begun].row->start_ns)
            return NO_STEP;
        filling->events_left = view->steps.items[filling->begun++].row->gpu_events;
    }
    filling->events_left--;
    return filling->begun - 1;
}

static void list_comm_names(struct tally *names, const struct summary *summary) {
    for (EACH_ROW(const struct kernel_summary_row, row, &summary->tables[TABLE_KERNEL_SUMMARY]))
        if (row->class == GPU_CLASS_COMM)
            (void)TALLY_ROW(names, bool, row->name);
}

static enum gpu_class class_of(const struct filling *filling, const struct gpu_event_row *event) {
    if (event->kind != GPU_EVENT_KERNEL)
        return event->kind == GPU_EVENT_MEMCPY ? GPU_CLASS_MEMCPY : GPU_CLASS_MEMSET;
    return TALLY_FIND(&filling->comm_names, bool, event->name) ? GPU_CLASS_COMM : GPU_CLASS_COMPUTE;
}

static void add_work(struct filling *filling, uint32_t step, const struct gpu_work *work,
                     const struct call_node *nodes) {
    struct step_ledger *ledger = filling->host.ledger;
    const struct gpu_event_row *event = work->event;
    const struct call_node *python = &nodes[work->place.python];
    const struct work_key keys[] = {
        {WORK_KERNEL, class_of(filling, event), .name = event->name},
        {WORK_OPERATOR, .name = nodes[work->place.operator_node].name ?: event->operator_name},
        {WORK_ANNOTATION, .name = nodes[work->place.annotation].name},
        {WORK_CUDA_CALL, .name = work->launch ? work->launch->name : 0},
        range_key(ledger->analysis, WORK_PYTHON_CALL, python->name, python->frame),
    };
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        work_amount_add(ledger_amount(ledger, step, &keys[i]),
                        &(struct work_amount){.count = keys[i].kind == WORK_KERNEL,
                                              .gpu_events = 1,
                                              .gpu_ns = event->end_ns - event->start_ns});
    if (ledger->watcher.see_work)
        ledger->watcher.see_work(ledger->watcher.context, step, work, keys[0].class);
}

int ledger_fill(struct step_ledger *ledger, struct error *err) {
    const struct analysis *analysis = ledger->analysis;
    const struct step_view *view = &analysis->steps;
    bool is_marked = view->steps.count && (!view->inferred || view->steps.items[0].row->name);
    struct filling filling = {.host.ledger = ledger, .marks.names = &analysis->names};
    list_comm_names(&filling.comm_names, &analysis->summary);
    struct sweep sweep;
    int status = sweep_open(&sweep, analysis->profile, analysis->process_index, &analysis->names,
                            &(struct sweep_options){.see_span = take_span, .context = &filling}, err);
    for (const struct gpu_work *work; status == 0 && (work = sweep_next(&sweep));) {
        size_t step = ledger->is_one_step ? 0
                      : is_marked         ? find_marked_step(&filling, work)
                                          : find_inferred_step(&filling, view, work->event);
        if (step < view->steps.count && ledger->holds[step] && !view->steps.items[step].row->lacks_gpu)
            add_work(&filling, step, work, sweep.host.tree.nodes.items);
    }
    status |= sweep_close(&sweep, err);
    host_work_finish(&filling.host);
    marks_free(&filling.marks);
    free(filling.marked_steps.items);
    tally_free(&filling.comm_names);
    if (status < 0 || host_work_read_calls(ledger, err) < 0)
        return -1;
    return host_work_read_samples(ledger, err);
}
