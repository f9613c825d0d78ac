#pragma once

/* The timeline's routes. web/src/timeline/api.ts has their parameters and replies. */

#include "serve/route.h"

#define TILE_BUCKETS 512
/* Its tiles are as long as a browser can count. */
#define MAX_TILE_LEVEL 43

int answer_tracks(struct request *request, struct error *err);
int answer_tile(struct request *request, struct error *err);
int answer_event(struct request *request, struct error *err);
int answer_search(struct request *request, struct error *err);
int answer_totals(struct request *request, struct error *err);
