#include "serve/timeline/chain.h"

#include "store/rows.h"

#include <sys/param.h>

#define MAX_FRAMES 1024

static bool is_on_thread(enum track_kind kind) {
    return kind >= TRACK_PHASES && kind <= TRACK_WAITS;
}

/* A call belongs to the ranges that are open when it begins; a range only to those that hold all of it. */
static int add_ranges(struct scene *scene, const struct found_event *inner, enum track_kind kind,
                      found_events *chain, struct error *err) {
    const struct zoom_event *event = &inner->event;
    bool is_range = track_source(inner->track.kind) == ZOOM_SPANS;
    AUTO(found_events_free) found_events around = {0};
    if (links_around(scene, (struct track_key){kind, {inner->track.numbers[0]}}, event->start_ns,
                     event->start_ns + 1, &around, err) < 0)
        return -1;
    LIST_EACH (outer, &around)
        if (outer->event.end_ns > event->start_ns &&
            (inner->track.kind == kind ? outer->event.depth < event->depth
                                       : !is_range || outer->event.end_ns >= event->end_ns))
            *LIST_APPEND(chain) = *outer;
    return 0;
}

/* The id settles what times cannot: those in whole microseconds, and threads that go by two numbers. Some
 * releases of PyTorch repeat the correlation id in its place. */
static int find_operator(struct scene *scene, const struct zoom_event *event, uint64_t external_id,
                         struct found_event *operator_ret, struct error *err) {
    return links_last(scene, ZOOM_SPANS, external_id == event->link ? 0 : external_id, event->start_ns,
                      operator_ret, err);
}

static int add_host_ranges(struct scene *scene, const struct found_event *found, uint64_t external_id,
                           found_events *chain, struct error *err) {
    struct found_event named;
    int is_named = find_operator(scene, &found->event, external_id, &named, err);
    if (is_named < 0)
        return -1;
    bool on_thread = is_on_thread(found->track.kind);
    is_named = is_named && (!on_thread || found->event.start_ns <= named.event.end_ns);
    if (!is_named && !on_thread)
        return 0;
    if (is_named)
        *LIST_APPEND(chain) = named;
    if (add_ranges(scene, is_named ? &named : found, TRACK_OPERATORS, chain, err) < 0)
        return -1;
    if (is_named && (!on_thread || named.track.numbers[0] != found->track.numbers[0]))
        found = &named;
    static const enum track_kind kinds[] = {TRACK_ANNOTATIONS, TRACK_PYTHON, TRACK_PHASES};
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (add_ranges(scene, found, kinds[i], chain, err) < 0)
            return -1;
    return 0;
}

int chain_find(struct scene *scene, const struct found_event *found, const void *row, found_events *chain,
               struct error *err) {
    enum zoom_source source = track_source(found->track.kind);
    if (source_is_sampled(source))
        return 0;
    if (source != ZOOM_GPU_EVENTS)
        return add_host_ranges(scene, found,
                               source == ZOOM_CALLS ? ((const struct api_call_row *)row)->external_id : 0,
                               chain, err);
    struct found_event launch;
    int is_launched =
        links_last(scene, ZOOM_CALLS, found->event.link, found->event.start_ns + CLOCK_SKEW_NS, &launch, err);
    if (is_launched <= 0)
        return is_launched
                   ?: add_host_ranges(scene, found, ((const struct gpu_event_row *)row)->external_id, chain,
                                      err);
    *LIST_APPEND(chain) = launch;
    struct api_call_row call;
    if (zoom_read_rows(scene->process, ZOOM_CALLS, &launch.event.row, 1, &call, err) < 0)
        return -1;
    return add_host_ranges(scene, &launch, call.external_id, chain, err);
}

struct stack {
    json_t *frames;
    const char *source;
};

static void add_frame(struct stack *stack, const struct code_line *code, const char *source) {
    stack->source = source;
    if (json_array_size(stack->frames) < MAX_FRAMES)
        json_array_append_new(stack->frames, json_pack("{ss ss? so}", "function", code->function, "file",
                                                       code->file && *code->file ? code->file : NULL, "line",
                                                       json_nonzero_or_null(code->line)));
}

static void add_python_stack(const struct scene *scene, struct stack *stack, uint32_t id,
                             const char *source) {
    for (const struct stack_node *node = stack_tree_find(&scene->texts->python, id); node;
         node = node->parent)
        add_frame(stack, &node->code, source);
}

static void add_native_stack(const struct scene *scene, struct stack *stack, uint32_t id,
                             const char *source) {
    for (const struct native_node *node = native_tree_find(&scene->texts->native, id); node;
         node = node->parent)
        add_frame(stack, &node->code, source);
}

/* The frames of the traced calls in the chain, or else the stack of the nearest operator that has one. */
static int add_chain_stack(struct scene *scene, const struct found_event *found, const found_events *chain,
                           enum track_kind kind, struct stack *stack, struct error *err) {
    AUTO_FREE int64_t *numbers = must_calloc(chain->count + 1, sizeof *numbers);
    size_t count = 0;
    for (size_t i = chain->count; i--;)
        if (chain->items[i].track.kind == kind)
            numbers[count++] = chain->items[i].event.row;
    if (found->track.kind == kind)
        numbers[count++] = found->event.row;
    AUTO_FREE struct span_row *spans = must_calloc(count, sizeof *spans);
    if (count && zoom_read_rows(scene->process, ZOOM_SPANS, numbers, count, spans, err) < 0)
        return -1;
    while (count-- && (kind == TRACK_PYTHON || !stack->source)) {
        const struct stack_node *node = stack_tree_find(&scene->texts->python, spans[count].stack_id);
        if (kind != TRACK_PYTHON)
            add_python_stack(scene, stack, spans[count].stack_id, "recorded");
        else if (spans[count].kind == SPAN_PYTHON)
            add_frame(
                stack,
                node ? &node->code
                     : &(struct code_line){.function = names_text(&scene->texts->names, spans[count].name)},
                "traced");
    }
    return 0;
}

/* A sample is taken at its end. Only one from within the call is sure to show the line that made it. */
static int add_sampled_stack(struct scene *scene, const struct found_event *host, struct stack *stack,
                             struct error *err) {
    const struct zoom_event *event = &host->event;
    AUTO(found_events_free) found_events samples = {0};
    if (links_around(scene, (struct track_key){TRACK_PYTHON_SAMPLES, {host->track.numbers[0]}},
                     event->start_ns, event->start_ns + 1, &samples, err) < 0)
        return -1;
    if (samples.count)
        add_python_stack(scene, stack, samples.items->event.name,
                         samples.items->event.end_ns < event->end_ns ? "sample" : "nearby_sample");
    return 0;
}

static int find_stack(struct scene *scene, const struct found_event *found, const void *row,
                      const found_events *chain, struct stack *stack, struct error *err) {
    enum zoom_source source = track_source(found->track.kind);
    if (source == ZOOM_PYTHON_SAMPLES)
        add_python_stack(scene, stack, found->event.name, "sample");
    else if (source == ZOOM_CPU_SAMPLES)
        add_native_stack(scene, stack, found->event.name, "sample");
    else if (source == ZOOM_WAITS)
        add_native_stack(scene, stack, ((const struct cpu_wait_row *)row)->stack_id, "recorded");
    if ((!stack->source && add_chain_stack(scene, found, chain, TRACK_PYTHON, stack, err) < 0) ||
        (!stack->source && add_chain_stack(scene, found, chain, TRACK_OPERATORS, stack, err) < 0))
        return -1;
    const struct found_event *host = is_on_thread(found->track.kind) ? found : chain->items;
    return stack->source || !host || source_is_sampled(source) ? 0
                                                               : add_sampled_stack(scene, host, stack, err);
}

int chain_put_stack(struct scene *scene, const struct found_event *found, const void *row,
                    const found_events *chain, json_t *details, struct error *err) {
    struct stack stack = {json_array(), NULL};
    int status = find_stack(scene, found, row, chain, &stack, err);
    json_object_set_new(details, "stack", stack.frames);
    json_object_set_new(details, "stack_source", json_text_or_null(stack.source));
    return status;
}
