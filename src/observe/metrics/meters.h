#pragma once

/* The kinds of meter, and what the key of each is. */

#include "observe/metrics/meter.h"

/* The pid. */
extern const struct meter_kind process_meter;
/* The text of /proc/PID/cgroup. */
extern const struct meter_kind cgroup_meter;
/* Whatever tells one network namespace from another. */
extern const struct meter_kind tcp_meter;
/* Empty: there is one for the node. */
extern const struct meter_kind pressure_meter, rdma_meter;
/* The card's UUID. */
extern const struct meter_kind card_meter, amd_card_meter;
/* The exporter's URL. It gives the series of every card, each named by its UUID. */
extern const struct meter_kind dcgm_meter;

/* Reads the files RESOURCE+suffix of a folder, as series that are named SCOPE.RESOURCE_pressure_percent. */
void pressure_read(const char *folder, const char *suffix, const char *scope, struct readings *readings);
