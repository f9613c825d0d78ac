#pragma once

/* A capture that a test writes by hand, in a folder of its own, and the report on it. */

#include "base/cleanup.h"
#include "report/report.h"
#include "store/spool.h"

#include <jansson.h>
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define MAIN_TID 100
#define MS INT64_C(1000000)

struct capture {
    char *folder, *path;
    struct spool *spool;
    struct spool_stream *stream; /* of the last process */
    struct manifest manifest;
    uint32_t stack_count;
    json_t *json;
    char *text;
    struct error err;
};

/* Runs a test with a struct capture as its state: one process, pid MAIN_TID, with three sources on. */
#define CAPTURE_TEST(test) cmocka_unit_test_setup_teardown(test, capture_setup, capture_teardown)
int capture_setup(void **state);
int capture_teardown(void **state);

/* Drops the capture, and starts another at `name` in its folder. */
void capture_restart(struct capture *capture, const char *name);
struct process_info *capture_add_process(struct capture *capture);
void capture_kernel(struct capture *capture, const char *name, int64_t start_ns, int64_t end_ns);
/* The row's name is set from `name`. */
void capture_event(struct capture *capture, const char *name, struct gpu_event_row row);
void capture_call(struct capture *capture, const char *name, struct api_call_row row);
/* Puts a frame on a stack and returns the new stack. Every function is defined at line 1. */
uint32_t capture_frame(struct capture *capture, uint32_t parent, const char *function, const char *file,
                       int line);
/* One sample of weight 1 ms at each whole millisecond from `from_ms` to before `to_ms`. */
void capture_samples(struct capture *capture, uint32_t tid, uint32_t stack, int from_ms, int to_ms,
                     bool running);
int capture_finish(struct capture *capture);

/* Both finish the capture if it is still open. The result holds until the next call. */
json_t *capture_json(struct capture *capture);
const char *capture_text(struct capture *capture, struct report_options options);
/* The message of a report that must fail. */
const char *capture_refusal(struct capture *capture, const char *path);

/* The value at a path such as "top_kernels/0/name". */
json_t *json_at(json_t *json, const char *path);
/* The value at a path below the first process must equal `expected`, which is JSON with ' for ". An expected
 * object may leave keys out. */
void assert_reported(struct capture *capture, const char *path, const char *expected);
void assert_contains(const char *text, const char *part);

/* The same numbers on every run, each below `bound`. */
uint64_t seeded_random(uint64_t *seed, uint64_t bound);
