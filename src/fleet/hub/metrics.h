#pragma once

/* The numbers that /metrics gives Prometheus. Any thread may call these. */

#include "base/error.h"

#include <stdio.h>

struct fleet;

/* Make it a static const. A name that ends in _total is a counter's, any other a gauge's. */
struct metric {
    const char *name, *help;
    const char *label; /* may be NULL */
};

/* `label_value` is one of a few fixed words, or NULL for a metric without a label. A metric is listed from
 * its first call on, so add 0 at the start. */
void metric_add(struct fleet *fleet, const struct metric *metric, const char *label_value, double amount);
void metric_set(struct fleet *fleet, const struct metric *metric, const char *label_value, double value);

int metrics_open(struct fleet *fleet, struct error *err);
void metrics_print(struct fleet *fleet, FILE *out);
void metrics_close(struct fleet *fleet);
