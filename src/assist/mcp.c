/* One thread reads messages and answers the quick ones, so that it can cancel the tool that the other runs.
 * Revisions from 2026 on name themselves in each request, and earlier ones in `initialize`. */

#include "assist/mcp.h"

#include "base/clock.h"

#include <fcntl.h>
#include <string.h>

#define MAX_MESSAGE_BYTES (1 << 20)
#define MAX_WAITING_CALLS 64
/* For the calls that are unanswered when the input ends, as after `cat requests |`. */
#define GRACE_NS (10 * SECOND_NS)
#define LIST_LIFE_MS 3600000
#define META "io.modelcontextprotocol/"
#define STATELESS_VERSION "2026-07-28"

enum {
    PARSE_ERROR = -32700,
    INVALID_REQUEST = -32600,
    METHOD_NOT_FOUND = -32601,
    INVALID_PARAMS = -32602,
    INTERNAL_ERROR = -32603,
    UNSUPPORTED_VERSION = -32022,
};

static const char *const handshake_versions[] = {"2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"};

struct session {
    struct toolbox *toolbox;
    FILE *out;
    bool has_shaken_hands;
    pthread_mutex_t lock; /* of all below */
    pthread_cond_t changed;
    json_t *calls; /* requests; the first is the one that runs */
    int cancel_fd; /* -1 unless that one runs and is still wanted */
    bool is_running, has_ended;
};

static json_t *parameter(const json_t *request, const char *name) {
    return json_object_get(json_object_get(request, "params"), name);
}

static json_t *stated_version(const json_t *request) {
    return json_object_get(parameter(request, "_meta"), META "protocolVersion");
}

static json_t *server_info(void) {
    return json_pack("{ss ss}", "name", "gputap", "version", GPUTAP_VERSION);
}

static void send_message(struct session *session, json_t *id, const char *key, json_t *value) {
    json_auto_t *message = json_pack("{ss sO* so}", "jsonrpc", "2.0", "id", id, key, value);
    flockfile(session->out);
    json_dumpf(message, session->out, JSON_COMPACT | JSON_ENSURE_ASCII);
    fputc('\n', session->out);
    fflush(session->out);
    funlockfile(session->out);
}

static void send_error(struct session *session, json_t *id, int code, const char *text) {
    send_message(session, id, "error",
                 json_pack("{si so}", "code", code, "message", json_text_or_null(text)));
}

static void refuse(struct session *session, const json_t *request, int code, const char *text) {
    send_error(session, json_object_get(request, "id"), code, text);
}

static void send_result(struct session *session, const json_t *request, json_t *result) {
    if (stated_version(request))
        json_object_update_new(result, json_pack("{ss s{so}}", "resultType", "complete", "_meta",
                                                 META "serverInfo", server_info()));
    send_message(session, json_object_get(request, "id"), "result", result);
}

static void send_lasting_result(struct session *session, const json_t *request, json_t *result) {
    if (stated_version(request))
        json_object_update_new(result, json_pack("{si ss}", "ttlMs", LIST_LIFE_MS, "cacheScope", "private"));
    send_result(session, request, result);
}

static json_t *supported_versions(void) {
    json_t *versions = json_pack("[s]", STATELESS_VERSION);
    for (size_t i = 0; i < COUNT_OF(handshake_versions); i++)
        json_array_append_new(versions, json_string(handshake_versions[i]));
    return versions;
}

static void initialize(struct session *session, json_t *request) {
    const char *wanted = json_string_value(parameter(request, "protocolVersion"));
    if (!wanted)
        return refuse(session, request, INVALID_PARAMS, "initialize needs a protocolVersion");
    const char *version = handshake_versions[0];
    for (size_t i = 0; i < COUNT_OF(handshake_versions); i++)
        version = strcmp(wanted, handshake_versions[i]) == 0 ? wanted : version;
    session->has_shaken_hands = true;
    send_result(session, request,
                json_pack("{ss s{s{}} so ss}", "protocolVersion", version, "capabilities", "tools",
                          "serverInfo", server_info(), "instructions", toolbox_guide));
}

static void discover(struct session *session, json_t *request) {
    send_lasting_result(session, request,
                        json_pack("{so s{s{}} ss}", "supportedVersions", supported_versions(), "capabilities",
                                  "tools", "instructions", toolbox_guide));
}

static void ping(struct session *session, json_t *request) {
    send_result(session, request, json_object());
}

static void list_tools(struct session *session, json_t *request) {
    if (json_is_string(parameter(request, "cursor")))
        return refuse(session, request, INVALID_PARAMS, "the list has one page; leave the cursor out");
    send_lasting_result(session, request, json_pack("{so}", "tools", toolbox_describe(session->toolbox)));
}

static void queue_call(struct session *session, json_t *request) {
    const char *name = json_string_value(parameter(request, "name"));
    if (!name || !toolbox_has(session->toolbox, name))
        return refuse(
            session, request, INVALID_PARAMS,
            "there is no such tool; tools/list has them, and `gputap mcp --help` the flags for more");
    pthread_mutex_lock(&session->lock);
    bool has_room = json_array_size(session->calls) < MAX_WAITING_CALLS;
    if (has_room)
        json_array_append_new(session->calls, json_deep_copy(request));
    pthread_cond_broadcast(&session->changed);
    pthread_mutex_unlock(&session->lock);
    if (!has_room)
        refuse(session, request, INTERNAL_ERROR, "too many calls are waiting; call again after an answer");
}

/* NULL cancels them all. */
static void cancel(struct session *session, const json_t *id) {
    pthread_mutex_lock(&session->lock);
    for (size_t i = json_array_size(session->calls); i-- > 0;) {
        if (id && !json_equal(id, json_object_get(json_array_get(session->calls, i), "id")))
            continue;
        if (i || !session->is_running)
            json_array_remove(session->calls, i);
        else if (session->cancel_fd >= 0)
            close(take_fd(&session->cancel_fd));
    }
    pthread_mutex_unlock(&session->lock);
}

/* It has the lock, but for while the tool runs and while it writes. */
static void run_first_call(struct session *session) {
    json_auto_t *request = json_incref(json_array_get(session->calls, 0));
    int ends[2] = {-1, -1};
    struct error err;
    bool has_pipe = pipe2(ends, O_CLOEXEC) == 0 || !error_from_errno(&err, "cannot begin the call");
    AUTO_CLOSE int watched_fd = ends[0];
    session->cancel_fd = ends[1];
    session->is_running = true;
    pthread_mutex_unlock(&session->lock);
    AUTO_FREE char *text =
        has_pipe
            ? toolbox_call(session->toolbox, json_string_value(parameter(request, "name")),
                           parameter(request, "arguments"), (struct patience){.cancel_fd = watched_fd}, &err)
            : NULL;
    pthread_mutex_lock(&session->lock);
    bool is_wanted = session->cancel_fd >= 0 || !has_pipe;
    cleanup_close(&(int){take_fd(&session->cancel_fd)});
    session->is_running = false;
    json_array_remove(session->calls, 0);
    pthread_cond_broadcast(&session->changed);
    pthread_mutex_unlock(&session->lock);
    if (is_wanted)
        send_result(session, request,
                    json_pack("{s[{ss so}] sb}", "content", "type", "text", "text",
                              json_text_or_null(text ?: err.message), "isError", !text));
    pthread_mutex_lock(&session->lock);
}

static void *run_calls(void *context) {
    struct session *session = context;
    pthread_mutex_lock(&session->lock);
    while (!session->has_ended || json_array_size(session->calls))
        if (json_array_size(session->calls))
            run_first_call(session);
        else
            pthread_cond_wait(&session->changed, &session->lock);
    pthread_mutex_unlock(&session->lock);
    return NULL;
}

static const struct method {
    const char *name;
    void (*answer)(struct session *session, json_t *request);
    bool needs_version;
} methods[] = {{"initialize", initialize, false},
               {"ping", ping, false},
               {"server/discover", discover, true},
               {"tools/list", list_tools, true},
               {"tools/call", queue_call, true}};

static void answer(struct session *session, const struct method *method, json_t *request) {
    json_t *version = stated_version(request);
    if (json_is_string(version) && strcmp(json_string_value(version), STATELESS_VERSION) != 0)
        return send_message(session, json_object_get(request, "id"), "error",
                            json_pack("{si ss s{so sO}}", "code", UNSUPPORTED_VERSION, "message",
                                      "a request can name only " STATELESS_VERSION
                                      "; earlier versions begin with initialize",
                                      "data", "supported", supported_versions(), "requested", version));
    const json_t *capabilities = json_object_get(parameter(request, "_meta"), META "clientCapabilities");
    if (version ? !json_is_string(version) || !json_is_object(capabilities)
                : method->needs_version && !session->has_shaken_hands)
        return refuse(session, request, INVALID_PARAMS,
                      "send initialize first, or put " META "protocolVersion and " META
                      "clientCapabilities into params._meta");
    method->answer(session, request);
}

static void take_message(struct session *session, const char *line, size_t size) {
    json_error_t fault;
    json_auto_t *message = json_loadb(line, size, JSON_DECODE_ANY, &fault);
    if (!message)
        return send_error(session, NULL, PARSE_ERROR, fault.text);
    json_t *id = json_object_get(message, "id"), *params = json_object_get(message, "params");
    const char *name = json_string_value(json_object_get(message, "method"));
    if (!name && (json_object_get(message, "result") || json_object_get(message, "error")))
        return; /* an answer to an answer could go on for ever */
    bool has_id = json_is_string(id) || json_is_integer(id);
    if (!name || (id && !has_id) || (params && !json_is_object(params)) ||
        strcmp(json_string_value(json_object_get(message, "jsonrpc")) ?: "", "2.0") != 0)
        return send_error(
            session, has_id ? id : NULL, INVALID_REQUEST,
            "send one JSON-RPC 2.0 object on each line, with a method and a string or integer id");
    if (!id && strcmp(name, "notifications/cancelled") == 0 && parameter(message, "requestId"))
        cancel(session, parameter(message, "requestId"));
    if (!id)
        return;
    for (size_t i = 0; i < COUNT_OF(methods); i++)
        if (strcmp(name, methods[i].name) == 0)
            return answer(session, &methods[i], message);
    refuse(session, message, METHOD_NOT_FOUND, "there is no such method; gputap offers only tools");
}

static void read_messages(struct session *session, FILE *in) {
    AUTO_FREE char *line = must_calloc(MAX_MESSAGE_BYTES, 1);
    for (int byte = 0; byte != EOF && !ferror(session->out);) {
        size_t size = 0;
        for (; (byte = getc_unlocked(in)) != EOF && byte != '\n'; size++)
            if (size < MAX_MESSAGE_BYTES)
                line[size] = (char)byte;
            else if (size == MAX_MESSAGE_BYTES)
                send_error(session, NULL, INVALID_REQUEST, "the message is over 1 MiB; send a shorter one");
        if (size <= MAX_MESSAGE_BYTES && size > (*line == '\r'))
            take_message(session, line, size);
    }
}

int mcp_serve(struct toolbox *toolbox, FILE *in, FILE *out, struct error *err) {
    json_auto_t *calls = json_array();
    struct session session = {toolbox,
                              out,
                              .lock = PTHREAD_MUTEX_INITIALIZER,
                              .changed = PTHREAD_COND_INITIALIZER,
                              .calls = calls,
                              .cancel_fd = -1};
    pthread_t worker;
    if ((errno = pthread_create(&worker, NULL, run_calls, &session)))
        return error_from_errno(err, "cannot start a thread");
    read_messages(&session, in);
    struct timespec deadline = clock_to_timespec(clock_read_ns(CLOCK_REALTIME) + GRACE_NS);
    pthread_mutex_lock(&session.lock);
    session.has_ended = true;
    pthread_cond_broadcast(&session.changed);
    while (json_array_size(calls) && pthread_cond_timedwait(&session.changed, &session.lock, &deadline) == 0)
        continue;
    pthread_mutex_unlock(&session.lock);
    cancel(&session, NULL);
    pthread_join(worker, NULL);
    return 0;
}
