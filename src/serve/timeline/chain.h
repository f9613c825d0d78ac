#pragma once

/* Where an event came from, and what it caused. */

#include "serve/timeline/links.h"

/* The GPU's clock is converted to the host's, so work can seem to start a little before its launch. */
#define CLOCK_SKEW_NS 20000000

/* Appends the launch of GPU work, and then the ranges around that, nearest first. */
int chain_find(struct scene *scene, const struct found_event *found, const void *row, found_events *chain,
               struct error *err);
/* Sets `stack` and `stack_source`. */
int chain_put_stack(struct scene *scene, const struct found_event *found, const void *row,
                    const found_events *chain, json_t *details, struct error *err);
/* arrows.c: sets `arrows` and `launched`. */
int arrows_put(struct scene *scene, const struct found_event *found, const found_events *chain,
               json_t *details, struct error *err);
