#pragma once

/* Captures that agents ask for, of the jobs that they watch. An agent names no node and no process: it gets
 * those that others have listed under its job's key. */

#include "serve/route.h"

int answer_watched(struct request *request, struct error *err);
int answer_alarm(struct request *request, struct error *err);
int answer_minute_before(struct request *request, struct error *err);
