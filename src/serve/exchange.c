#include "serve/exchange.h"

#include "base/text.h"
#include "serve/router.h"

#include <ctype.h>
#include <event2/http.h>
#include <event2/keyvalq_struct.h>
#include <poll.h>
#include <stdarg.h>
#include <string.h>

#define MAX_PARAMETERS 64

void exchange_open(struct exchange *exchange, struct library *library) {
    *exchange = (struct exchange){.menu = {services, SERVICE_COUNT},
                                  .library = library,
                                  .client_fd = -1,
                                  .file_fd = -1,
                                  .status = STATUS_OK};
}

void exchange_add_parameter(struct exchange *exchange, const char *name, const char *value, size_t size) {
    AUTO_FREE char *raw = must_format("%.*s", (int)size, value);
    *LIST_APPEND(&exchange->parameters) = (struct parameter){must_strdup(name), text_valid_utf8(raw)};
}

int exchange_take_query(struct exchange *exchange, const char *query) {
    if (!query)
        return 0;
    AUTO(evhttp_clear_headers) struct evkeyvalq pairs;
    if (evhttp_parse_query_str(query, &pairs) < 0 || strstr(query, "%00"))
        return exchange_fail(exchange, STATUS_BAD_REQUEST,
                             "the query cannot be read; write it as NAME=VALUE&NAME=VALUE, without NULs");
    for (struct evkeyval *pair = pairs.tqh_first; pair; pair = pair->next.tqe_next)
        exchange_add_parameter(exchange, pair->key, pair->value, strlen(pair->value));
    if (exchange->parameters.count > MAX_PARAMETERS)
        return exchange_fail(exchange, STATUS_BAD_REQUEST, "the query has over %d parameters; send fewer",
                             MAX_PARAMETERS);
    return 0;
}

/* The last one counts, so the path's hide the query's. */
const char *exchange_parameter(const struct exchange *exchange, const char *name) {
    for (size_t i = exchange->parameters.count; i--;)
        if (strcmp(exchange->parameters.items[i].name, name) == 0)
            return exchange->parameters.items[i].value;
    return NULL;
}

bool exchange_is_cancelled(const struct exchange *exchange) {
    return poll(&(struct pollfd){.fd = exchange->client_fd, .events = POLLRDHUP}, 1, 0) > 0;
}

void exchange_end_reply(struct exchange *exchange) {
    if (exchange->stream)
        fclose(exchange->stream);
    exchange->stream = NULL;
}

static FILE *begin_reply(struct exchange *exchange, const char *content_type) {
    exchange_end_reply(exchange);
    free(exchange->reply);
    exchange->content_type = content_type;
    exchange->stream = open_memstream(&exchange->reply, &exchange->reply_size);
    if (!exchange->stream)
        abort();
    return exchange->stream;
}

int exchange_fail(struct exchange *exchange, enum http_status status, const char *format, ...) {
    struct error err;
    va_list args;
    va_start(args, format);
    vsnprintf(err.message, sizeof err.message, format, args);
    va_end(args);
    json_auto_t *json = json_pack("{so}", "error", json_text_or_null(err.message));
    json_dumpf(json, begin_reply(exchange, TYPE_JSON), JSON_COMPACT);
    exchange_end_reply(exchange);
    exchange->status = status;
    return -1;
}

int exchange_fail_with(struct exchange *exchange, const struct error *err) {
    return exchange_fail(exchange, exchange->status == STATUS_OK ? STATUS_FAILED : exchange->status, "%s",
                         err->message);
}

void exchange_close(struct exchange *exchange) {
    exchange_end_reply(exchange);
    free(exchange->reply);
    LIST_EACH (parameter, &exchange->parameters) {
        free(parameter->name);
        free(parameter->value);
    }
    free(exchange->parameters.items);
    free(exchange->disposition);
    cleanup_close(&exchange->file_fd);
    entry_release(exchange->entry);
    entry_release(exchange->other_entry);
    cleanup_close(&exchange->client_fd);
}

const char *request_text(const struct request *request, const char *name) {
    return exchange_parameter(request->exchange, name);
}

int request_integer(struct request *request, const char *name, int64_t least, int64_t most, int64_t *value,
                    struct error *err) {
    const char *text = request_text(request, name);
    if (!text)
        return 0;
    char *end;
    errno = 0;
    int64_t number = strtoll(text, &end, 10);
    if (!isdigit((unsigned char)text[*text == '-']) || *end || errno || number < least || number > most)
        return request_refuse(request, STATUS_BAD_REQUEST, err,
                              "%s is '%.40s'; give a whole number from %jd to %jd", name, text, least, most);
    *value = number;
    return 0;
}

int request_choice(struct request *request, const char *name, const char *const *words, size_t *value,
                   struct error *err) {
    const char *text = request_text(request, name);
    if (!text)
        return 0;
    request_refuse(request, STATUS_OK, err, "%s is '%.40s'; give one of", name, text);
    for (size_t i = 0; words[i]; i++) {
        if (strcmp(text, words[i]) == 0) {
            *value = i;
            return 0;
        }
        error_set(err, "%s%s %s", err->message, i ? "," : "", words[i]);
    }
    request->exchange->status = STATUS_BAD_REQUEST;
    return -1;
}

int request_require(struct request *request, const char *name, struct error *err) {
    if (request_text(request, name))
        return 0;
    return request_refuse(request, STATUS_BAD_REQUEST, err, "the parameter %s is missing; add it", name);
}

const void *request_body(const struct request *request, size_t *size_ret) {
    *size_ret = request->exchange->body_size;
    return request->exchange->body ?: "";
}

json_t *request_json(struct request *request, struct error *err) {
    size_t size;
    const char *body = request_body(request, &size);
    json_error_t fault;
    json_t *json = size ? json_loadb(body, size, JSON_REJECT_DUPLICATES, &fault) : json_object();
    if (json_is_object(json))
        return json;
    request_refuse(request, STATUS_BAD_REQUEST, err,
                   "the body is not a JSON object (%s); send one, as {\"key\": 1}",
                   json ? "it is an array" : fault.text);
    json_decref(json);
    return NULL;
}

bool request_is_cancelled(const struct request *request) {
    return exchange_is_cancelled(request->exchange);
}

int request_refuse(struct request *request, enum http_status status, struct error *err, const char *format,
                   ...) {
    char message[sizeof err->message];
    va_list args;
    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);
    request->exchange->status = status;
    return error_set(err, "%s", message);
}

int reply_json(struct request *request, json_t *json, struct error *err) {
    json_auto_t *owned = json;
    if (json_dumpf(owned, reply_stream(request, TYPE_JSON), JSON_COMPACT | JSON_ENCODE_ANY) < 0)
        return error_set(err, "cannot build the reply's JSON; please report this");
    return 0;
}

FILE *reply_stream(struct request *request, const char *content_type) {
    return begin_reply(request->exchange, content_type);
}

void reply_file(struct request *request, int fd, const char *content_type, const char *file_name) {
    request->exchange->file_fd = fd;
    request->exchange->content_type = content_type;
    request->exchange->disposition = must_format("attachment; filename=\"%s\"", file_name);
}
