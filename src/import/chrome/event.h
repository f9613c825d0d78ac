#pragma once

/* One event, fully parsed, on its way to a pattern. */

#include "import/chrome/trace.h"
#include "import/xla_details.h"

enum field { FIELD_PH, FIELD_CAT, FIELD_NAME, FIELD_PID, FIELD_TID, FIELD_ARGS, FIELD_COUNT };

struct event {
    struct json_text fields[FIELD_COUNT];
    struct json_text variables[VARIABLE_DROPPED];
    struct json_text dropped[MAX_SPOTS];
    size_t dropped_count;
    char phase; /* NUL if the object is no event */
    bool has_members;
};

/* The keys that an event may have, for json_source. */
extern const char *const event_keys[];

void event_parse(struct json_text text, struct event *event_ret);
void event_drop(struct event *event, struct json_text value);
/* Whether each spot is a whole value that the event uses as the skim took it to be. */
bool event_agrees(const struct event *event, const struct spots *spots);
/* Reads the variables into the pattern, but for those that have a spot. */
void event_read_variables(const struct event *event, const struct spots *spots, struct pattern *pattern);
/* A string, or another value's text, as a name of the sink; 0 if it is empty. */
uint32_t event_name_of(struct trace *trace, struct json_text text);

/* Fills the pattern's columns from the arguments, and leaves the others in trace->args. */
void arguments_read(struct trace *trace, struct event *event, struct pattern *pattern);

/* The name without " at 0x...", which differs for each object that a built-in method is called on. */
void frames_drop_address(struct json_buffer *name);
/* The frame that a Python call's name stands for. */
uint32_t frames_of_call(struct sink *sink, uint32_t name);
/* An operator's "Call stack". */
uint32_t frames_of_stack(struct sink *sink, const char *text);

enum xla_lane { XLA_LANE_NONE, XLA_LANE_STREAM, XLA_LANE_DERIVED };

/* JAX and TensorFlow write no categories: the names of a pid and its threads tell GPU work. */
void xla_note_name(struct trace *trace, uint32_t pid, uint32_t tid, uint32_t name);
enum xla_lane xla_find_lane(struct trace *trace, uint32_t pid, uint32_t tid, uint32_t *device_ret,
                            uint32_t *stream_ret);
