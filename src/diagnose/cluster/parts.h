#pragma once

/* What the cluster's rules share. The caller frees each `char *`. */

#include "diagnose/rule.h"

#include <string.h>

/* A rank or a link that costs less of the time than this has no finding. */
#define NOTABLE_SHARE 0.05

typedef LIST(size_t) process_list;

static inline const struct process_info *job_process(const struct job *job, size_t process) {
    return job->overview->cluster->ranks.items[process].process;
}

static inline int64_t job_recorded_ns(const struct job *job, size_t process) {
    return process_duration_ns(job_process(job, process));
}

/* Whether a process of the job's range ran collectives, and no hang distorts the ranks' totals. */
bool job_has_traffic(const struct job *job);
/* "rank 3", or "ranks 0-2, 5 and 9 more". It sorts the ids. */
char *name_ids(const char *noun, int64_t *ids, size_t count);
/* The same, by pid where a rank is not known. */
char *name_processes(const struct job *job, const size_t *processes, size_t count);
char *name_process(const struct job *job, size_t process);
/* Gives its first letter as a capital. */
char *as_sentence(char *text);
/* "`all_reduce` of 25.0 MiB". */
char *name_collective(enum collective_operation operation, int64_t bytes);

/* What a process's collectives lie in. Without a GPU, that is more than its whole steps. */
int64_t traffic_span_ns(const struct analysis *analysis);
/* The user's line behind most of a process's exposed communication; perhaps none. */
struct code_line find_communicating_line(const struct cluster *cluster, const struct analysis *analysis);
/* A slow step of the process is the finding's doing where `lost_ns`, summed over its matched arrivals, has
 * risen by half of the step's excess. */
void explain_slow_steps(struct finding *finding, const struct cluster *cluster,
                        const struct analysis *analysis,
                        int64_t (*lost_ns)(const struct arrival *, const struct collective *));
/* Lets the last evidence open the timeline there. */
void link_arrival(struct finding *finding, const struct arrival *arrival);
/* The first so far, or NULL. A `process` of SIZE_MAX is any. */
const struct finding *find_finding(const struct findings *findings, size_t process, const char *rule);
