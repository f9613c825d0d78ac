#pragma once

/* One process, as the timeline's routes see it: its tracks by id, its times on the axis, its events by name.
 */

#include "serve/route.h"
#include "store/zoom/zoom.h"

#define MAX_NAMED_TRACKS 2048
/* The latest time that a browser's numbers hold exactly. */
#define MAX_AXIS_NS (INT64_C(1) << 53)
#define NO_TRACK UINT32_MAX

struct track_id {
    size_t process;
    struct track_key key;
};

typedef LIST(struct track_id) track_ids;

static inline void track_ids_free(track_ids *ids) {
    free(ids->items);
}

/* Reads a parameter that lists tracks. The list needs freeing even if it fails. */
int request_tracks(struct request *request, const char *name, track_ids *ids, struct error *err);

struct track_text {
    char text[80];
};

struct track_text track_id_text(const struct track_id *id);

/* It holds until the next scene_open. */
struct scene {
    struct request *request;
    size_t index;
    struct zoom_process *process;
    const struct zoom_texts *texts;
    char step_name[32];
};

/* This, scene_read_block and scene_choose fail if the client has gone. */
int scene_open(struct scene *scene, struct request *request, size_t process, struct error *err);
int64_t scene_on_axis(const struct scene *scene, int64_t own_ns);
int64_t scene_own_time(const struct scene *scene, int64_t axis_ns);
int scene_read_block(struct scene *scene, const struct zoom_page_row *page, struct zoom_block *block_ret,
                     struct error *err);

/* Its number among the tracks, or NO_TRACK. */
static inline uint32_t track_number(const struct tally *tracks, struct track_key key) {
    return intern_find(&tracks->keys, &key, sizeof key) - 1;
}

static inline const struct zoom_track_row *track_at(const struct tally *tracks, uint32_t number) {
    return (const struct zoom_track_row *)tracks->rows.items + number;
}

/* A source's tracks, and which of them a request names. */
struct track_choice {
    const struct tally *tracks;
    bool *wanted; /* NULL if none is */
};

enum gpu_meaning { GPU_MEANS_ITSELF, GPU_MEANS_STREAMS };

/* `ids` may be NULL for all. */
int scene_choose(struct scene *scene, enum zoom_source source, const track_ids *ids, enum gpu_meaning gpu,
                 struct track_choice *choice_ret, struct error *err);

static inline void track_choice_free(struct track_choice *choice) {
    free(choice->wanted);
}

/* Not of a sample. It holds until the next call. */
const char *scene_event_name(struct scene *scene, enum zoom_source source, uint32_t name, int64_t number);

/* What totals and searches go by: all steps have one name. */
static inline const char *scene_shared_name(struct scene *scene, enum zoom_source source, uint32_t name) {
    return source == ZOOM_STEPS ? "Step" : scene_event_name(scene, source, name, 0);
}

/* An event, with all that it takes to point at it. */
struct found_event {
    struct track_key track;
    struct zoom_event event;
};

/* An EventRef. On a sampled track it is of the frame at the event's depth. */
json_t *scene_event_json(struct scene *scene, const struct found_event *found);

/* frames.c */

struct stack_frames {
    size_t count;
    const struct code_line *code[ZOOM_MAX_DEPTH]; /* outermost first */
    uint8_t class[ZOOM_MAX_DEPTH];
};

/* The outermost frames of a stack of a sampled source. */
void scene_frames(const struct scene *scene, enum zoom_source source, uint32_t stack_id,
                  struct stack_frames *frames);

/* A slice for each stretch in which a function stays on the stack. */
struct frame_run {
    struct zoom_slice_row slice;
    const struct code_line *code;
};

typedef LIST(struct frame_run) frame_runs;
typedef LIST(frame_runs) frame_rows; /* by depth */

frame_rows scene_frame_rows(const struct scene *scene, enum zoom_source source, const slice_list *samples,
                            uint32_t level);
void frame_rows_free(frame_rows *rows);
