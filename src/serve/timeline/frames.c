/* Unfolds sampled stacks into rows of frames. */

#include "serve/timeline/scene.h"

#include <sys/param.h>

static void put_frame(struct stack_frames *frames, size_t depth, const struct code_line *code,
                      enum work_class class) {
    if (depth < ZOOM_MAX_DEPTH) {
        frames->code[depth] = code;
        frames->class[depth] = class;
    }
}

void scene_frames(const struct scene *scene, enum zoom_source source, uint32_t stack_id,
                  struct stack_frames *frames) {
    const struct stack_node *python =
        source == ZOOM_PYTHON_SAMPLES ? stack_tree_find(&scene->texts->python, stack_id) : NULL;
    const struct native_node *native =
        source == ZOOM_PYTHON_SAMPLES ? NULL : native_tree_find(&scene->texts->native, stack_id);
    size_t depth = 0;
    for (const struct stack_node *node = python; node; node = node->parent)
        depth++;
    for (const struct native_node *node = native; node; node = node->parent)
        depth++;
    frames->count = MIN(depth, ZOOM_MAX_DEPTH);
    for (; python; python = python->parent)
        put_frame(frames, --depth, &python->code, WORK_PYTHON);
    for (; native; native = native->parent)
        put_frame(frames, --depth, &native->code,
                  native->row.kind == NATIVE_FRAME_PYTHON ? WORK_PYTHON : WORK_NATIVE);
}

/* Equal texts of one process are one name, and so have one address. */
static bool is_same_function(const struct code_line *left, const struct code_line *right) {
    return left->function == right->function && left->file == right->file;
}

frame_rows scene_frame_rows(const struct scene *scene, enum zoom_source source, const slice_list *samples,
                            uint32_t level) {
    frame_rows rows = {0};
    int64_t reached_ns = -ZOOM_MAX_NS;
    size_t open = 0;
    struct stack_frames frames;
    LIST_EACH (sample, samples) {
        /* Threads are read in turn, so a sample may begin a little after the last one ended. Half its length
         * later, the thread was missed. */
        bool follows =
            open && sample->start_ns - reached_ns <= MAX(sample->longest_ns, INT64_C(1) << level) / 2;
        int64_t start_ns = follows ? reached_ns : MAX(reached_ns, sample->start_ns);
        reached_ns = MAX(start_ns, sample->start_ns + sample->duration_ns);
        scene_frames(scene, source, sample->name, &frames);
        for (size_t depth = 0; depth < frames.count; depth++) {
            frame_runs *row = depth < rows.count ? &rows.items[depth] : LIST_APPEND(&rows);
            follows = follows && depth < open &&
                      is_same_function(row->items[row->count - 1].code, frames.code[depth]);
            if (!follows)
                *LIST_APPEND(row) = (struct frame_run){
                    {.start_ns = start_ns, .event = sample->event, .class = frames.class[depth]},
                    frames.code[depth]};
            struct zoom_slice_row *run = &row->items[row->count - 1].slice;
            run->busy_ns = run->duration_ns = reached_ns - run->start_ns;
            run->count += sample->count;
        }
        open = frames.count;
    }
    return rows;
}

void frame_rows_free(frame_rows *rows) {
    LIST_EACH (row, rows)
        free(row->items);
    free(rows->items);
}
