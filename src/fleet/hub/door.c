#include "fleet/hub/door.h"

#include "base/log.h"
#include "serve/router.h"

#include <event2/http.h>
#include <string.h>
#include <sys/param.h>
#include <sys/resource.h>

/* Enough for all the connections of a fleet that comes back at once through one proxy. */
#define MAX_STRANGERS 4096
#define MAX_MEMBERS 32768
#define FEW_MEMBERS 4000

static const struct metric replies = {"gputap_http_replies_total", "Replies sent, by HTTP status.", "code"};
static const struct metric connections = {
    "gputap_connections", "Open connections, by whether they have shown a valid token.", "token"};
static const struct metric connection_limit = {"gputap_connections_limit",
                                               "The most connections of each kind.", "token"};
static const struct metric pushed_out = {"gputap_connections_pushed_out_total",
                                         "Connections without a valid token that were ended to make room.",
                                         NULL};
static const struct metric open_profiles = {"gputap_open_profiles", "Profiles that are open for the console.",
                                            NULL};
static const struct metric build = {"gputap_build_info", "Always 1.", "version"};
static const struct metric start_time = {"process_start_time_seconds",
                                         "When the server started, in Unix time.", NULL};

static int identify(void *fleet, const char *token, struct caller *caller, struct error *err) {
    int status = access_identify(fleet, token, caller, err);
    if (status < 0)
        log_line("%s", err->message);
    return status;
}

/* Any scheme will do, as a proxy in front may have the TLS. */
static bool is_origin_of(const char *origin, const char *host) {
    const char *authority = strstr(origin, "://");
    size_t size = host ? strcspn(host, ",") : 0;
    return authority && size && strlen(authority + 3) == size && strncasecmp(authority + 3, host, size) == 0;
}

/* Any Host is answered. A browser adds no token by itself, so a site that points its name here gains nothing.
 * Nor can a site forge X-Forwarded-Host: that takes a CORS preflight, which is never granted. */
static int screen(void *fleet, struct evhttp_request *http, struct exchange *exchange) {
    (void)fleet;
    const struct evkeyvalq *headers = evhttp_request_get_input_headers(http);
    const char *origin = evhttp_find_header(headers, "Origin");
    if (!origin || is_origin_of(origin, evhttp_find_header(headers, "Host")) ||
        is_origin_of(origin, evhttp_find_header(headers, "X-Forwarded-Host")))
        return 0;
    return exchange_fail(exchange, STATUS_FORBIDDEN,
                         "this server answers only its own page, and not one of %.100s; a proxy in front "
                         "must pass on Host, or set X-Forwarded-Host",
                         origin);
}

static void observe(void *fleet, const struct exchange *exchange) {
    char code[16];
    snprintf(code, sizeof code, "%d", exchange->status);
    metric_add(fleet, &replies, code, 1);
    if (exchange->status != STATUS_FAILED || !exchange->route)
        return;
    AUTO_FREE char *path = route_pattern(exchange->route);
    log_line("%s %s failed: %.*s", route_method(exchange->route), path, (int)exchange->reply_size,
             exchange->reply);
}

struct gate door_gate(struct fleet *fleet) {
    return (struct gate){identify,
                         screen,
                         observe,
                         fleet,
                         .refusal = "the token is missing, revoked or expired; send one from `gputap token "
                                    "create`, as Authorization: Bearer TOKEN",
                         .is_shared = true};
}

struct crowd_limits door_limits(void) {
    struct rlimit files = {0};
    getrlimit(RLIMIT_NOFILE, &files);
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
    getrlimit(RLIMIT_NOFILE, &files);
    /* A member has two descriptors while its request is away. An eighth is left for profiles and uploads. */
    size_t eighth = files.rlim_cur / 8;
    return (struct crowd_limits){.strangers = MIN(eighth, MAX_STRANGERS),
                                 .members = MIN(3 * eighth, MAX_MEMBERS),
                                 .stranger_pace = {.per_second = 50, .burst = 500},
                                 .member_pace = {.per_second = 500, .burst = 5000}};
}

int door_open(struct fleet *fleet, struct error *err) {
    (void)err;
    struct crowd_limits limits = door_limits();
    if (limits.members < FEW_MEMBERS)
        log_line("warning: the limit on open files leaves room for %zu connections, and an agent has up to "
                 "3; for more, raise `ulimit -Hn`",
                 limits.members);
    metric_set(fleet, &build, GPUTAP_VERSION, 1);
    metric_set(fleet, &start_time, NULL, (double)time(NULL));
    metric_set(fleet, &connection_limit, "valid", (double)limits.members);
    metric_set(fleet, &connection_limit, "none", (double)limits.strangers);
    return 0;
}

static void count_entry(const struct entry *entry, void *count) {
    (void)entry;
    ++*(double *)count;
}

void door_measure(struct fleet *fleet) {
    struct crowd_counts counts = crowd_counts(fleet->crowd);
    metric_set(fleet, &connections, "valid", (double)counts.members);
    metric_set(fleet, &connections, "none", (double)counts.strangers);
    metric_set(fleet, &pushed_out, NULL, (double)counts.pushed_out);
    double profiles = 0;
    library_visit(fleet->library, count_entry, &profiles);
    metric_set(fleet, &open_profiles, NULL, profiles);
}
