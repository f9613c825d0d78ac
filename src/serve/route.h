#pragma once

/* What a folder of routes sees of the server. docs/web.md lists the routes.
 *
 * Threads: a service has one thread for its quick routes and one for its slow ones. Each takes one request at
 * a time, and has its own `struct profile` and its own state for each profile in use. So a route needs no
 * lock, shares nothing writable with another thread, and delays only its own kind. */

#include "serve/axis.h"
#include "store/json.h"
#include "store/profile.h"

enum http_status {
    STATUS_OK = 200,
    STATUS_SEE_OTHER = 303,
    STATUS_BAD_REQUEST = 400,
    STATUS_UNAUTHORIZED = 401,
    STATUS_FORBIDDEN = 403,
    STATUS_NOT_FOUND = 404,
    STATUS_BAD_METHOD = 405,
    STATUS_CONFLICT = 409,
    STATUS_TOO_LARGE = 413,
    STATUS_FAILED = 500,
    STATUS_BUSY = 503,
};

struct request {
    struct profile *profile; /* whole, in Parquet; NULL for a route outside /profiles/ID/ */
    const struct axis *axis;
    const struct cluster *cluster; /* all threads share it */
    const char *scratch;           /* a folder for temporary files, which is removed when gputap ends */
    void *state;                   /* the service's `state_size` bytes, zero at first */
    size_t process;                /* the path's {process}: a checked index into the manifest's processes */
    struct exchange *exchange;
};

struct route {
    /* Below /api/v1/profiles/ID/, as in "processes/{process}/flame"; below /api/v1 if it starts with "/". */
    const char *path;
    /* Replies and returns 0, or returns -1. The error is the server's fault, unless a call below set it. */
    int (*answer)(struct request *request, struct error *err);
    const char *method; /* NULL is GET */
    bool is_slow;
};

/* The replies that `export --format html` embeds. */
struct exported {
    struct profile *profile;
    LIST(size_t) processes; /* those that the file shows in detail */
    LIST(char *) targets;
};

struct service {
    const struct route *routes; /* ends with {0} */
    size_t state_size;
    void (*free_state)(void *state);                  /* may be NULL. The profile is still open. */
    void (*list_exported)(struct exported *exported); /* may be NULL */
};

extern const struct service timeline_service, process_service, cluster_service, steps_service;

/* A route's path and query as the page asks for it, as in "processes/3/flame?kind=python". The parameters may
 * be in any order. If the route fails, the page gets its error. */
void exported_add(struct exported *exported, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* A parameter of the query, or a {name} of the path; NULL if it is absent. It is valid UTF-8 without NULs,
 * and shorter than 64 KiB. */
const char *request_text(const struct request *request, const char *name);
/* These leave `*value` as it is if the parameter is absent. */
int request_integer(struct request *request, const char *name, int64_t least, int64_t most, int64_t *value,
                    struct error *err);
/* `words` ends with NULL, and the value is an index into it. */
int request_choice(struct request *request, const char *name, const char *const *words, size_t *value,
                   struct error *err);
/* Fails if the parameter is absent. */
int request_require(struct request *request, const char *name, struct error *err);
/* At most MAX_BODY_BYTES of any kind, with no NUL after them. */
const void *request_body(const struct request *request, size_t *size_ret);
/* Whether the client has gone, so that a long route may give up. It costs a system call. */
bool request_is_cancelled(const struct request *request);
/* Fails through the client's fault: the message names the cause and the fix. Returns -1. */
int request_refuse(struct request *request, enum http_status status, struct error *err, const char *format,
                   ...) __attribute__((format(printf, 4, 5)));

#define TYPE_JSON "application/json"
#define TYPE_BINARY "application/octet-stream"

/* Takes over the value. NULL, which json_pack gives for invalid UTF-8, is a failure. */
int reply_json(struct request *request, json_t *json, struct error *err);
/* For a reply that is written piece by piece. The server closes the stream, and drops it on a failure. */
FILE *reply_stream(struct request *request, const char *content_type);
