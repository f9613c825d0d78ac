#pragma once

/* What the server may ask of a node. Every field is typed and bounded: none is a command, a path or code. */

#include "proc/threads.h"
#include "record/sources.h"
#include "store/json.h"
#include "watch/policy.h"

#define CAPTURE_ID_SIZE 33 /* hexadecimal digits, and a NUL */
#define POD_UID_SIZE 37
#define MAX_TARGETS 1024 /* of each kind, on one node */

struct pod_uid {
    char text[POD_UID_SIZE];
};

/* The processes of one node. It names at least one kind. */
struct order_targets {
    pid_list pids;
    LIST(struct pod_uid) pods;
    bool all_gpu;
};

/* What all the nodes of a capture share. */
struct order_settings {
    struct source_choice sources;
    int64_t duration_ns; /* 0 in a capture by steps */
    int64_t steps, skip, step_timeout_ns;
    char step_at[256]; /* MODULE:QUALNAME, nvtx:NAME or symbol:NAME; or empty */
};

struct order {
    char capture[CAPTURE_ID_SIZE];
    struct order_targets targets;
    struct order_settings settings;
    enum trigger trigger; /* TRIGGER_COUNT unless a watch asked for it */
    char
        precedes[CAPTURE_ID_SIZE]; /* if not empty: record nothing, and send the minute before that capture */
};

/* These refuse a key that they do not know, and a value out of range. The error is for the sender.
 * Settings may be NULL, and get the defaults of `gputap record`. Targets are {pids, pods, all_gpu}. A failure
 * leaves nothing to free, and in `order->capture` the id if that was valid. */
int order_settings_from_json(const json_t *json, struct order_settings *settings, struct error *err);
int order_targets_from_json(const json_t *json, struct order_targets *targets, struct error *err);
int order_from_json(const json_t *json, struct order *order, struct error *err);
json_t *order_settings_to_json(const struct order_settings *settings);
json_t *order_targets_to_json(const struct order_targets *targets);
json_t *order_to_json(const struct order *order);
void order_targets_free(struct order_targets *targets);

/* 32 lower-case hexadecimal digits. It takes NULL, as the next does. */
bool capture_id_is_valid(const char *text);
/* 1 to 253 letters, digits, dots, dashes and underscores, beginning with a letter or a digit. */
bool instance_id_is_valid(const char *text);
