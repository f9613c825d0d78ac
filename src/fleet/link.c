#include "fleet/link.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>

#define MAX_TOKEN_BYTES 8192
#define MAX_REPLY_BYTES (16 << 20)
#define USUAL_TIMEOUT_NS (30 * SECOND_NS)
/* The year 2200: times stay far from overflow when a duration or an offset is added. */
#define LATEST_UNIX_NS (INT64_C(7258118400) * SECOND_NS)

static bool is_loopback(const char *authority) {
    AUTO_FREE char *host = must_format("%.*s", (int)strcspn(authority, ":/"), authority);
    struct in_addr address;
    return strcmp(host, "localhost") == 0 || text_starts_with(authority, "[::1]") ||
           (inet_pton(AF_INET, host, &address) == 1 && ntohl(address.s_addr) >> 24 == IN_LOOPBACKNET);
}

int link_open(const struct link_options *options, struct http_client *client, struct error *err) {
    const char *url = options->server;
    *client = (struct http_client){.ca_file = options->ca_file};
    bool is_plain = text_starts_with(url, "http://");
    if (!is_plain && !text_starts_with(url, "https://"))
        return error_set(err, "--server takes an https or http URL, such as https://gputap.example.com:7470");
    const char *authority = strchr(url, '/') + 2;
    if (!strcspn(authority, "/") || strpbrk(url, "@?#\\ \t\r\n"))
        return error_set(err, "--server takes only a host, a port and a path; a token goes into --token-file "
                              "or $" TOKEN_VARIABLE);
    client->ignores_proxy = is_loopback(authority);
    if (is_plain && !is_loopback(authority) && !options->allows_plain_http)
        return error_set(err, "plain HTTP to another host would show the token to the network; use an https "
                              "URL, or add --allow-plain-http");
    if (options->ca_file && access(options->ca_file, R_OK) < 0)
        return error_from_errno(err, "cannot read --ca-file %s", options->ca_file);
    int length = (int)strlen(url);
    while (url[length - 1] == '/')
        length--;
    client->url = must_format("%.*s/api/v1", length, url);
    return 0;
}

int link_read_token(const struct link_options *options, struct http_client *client, struct error *err) {
    AUTO_FREE char *content = NULL;
    if (options->token_file && !(content = file_read(AT_FDCWD, options->token_file, MAX_TOKEN_BYTES, NULL)))
        return error_from_errno(err, "cannot read the token in %s", options->token_file);
    const char *token = content ? content : getenv(TOKEN_VARIABLE);
    if (!token)
        return error_set(err,
                         "the server needs a token; put one from `gputap token create` into --token-file "
                         "or $" TOKEN_VARIABLE);
    int length = 0;
    while (token[length] > ' ' && token[length] <= '~')
        length++;
    if (!length || token[length + strspn(token + length, " \r\n")])
        return error_set(err, "%s holds no token; it takes the one word that `gputap token create` prints",
                         content ? options->token_file : "$" TOKEN_VARIABLE);
    free((char *)client->token);
    client->token = must_format("%.*s", length, token);
    return 0;
}

void link_close(struct http_client *client) {
    http_client_close(client);
    free((char *)client->url);
    free((char *)client->token);
}

json_t *link_call(struct http_client *client, const char *method, const char *path, const json_t *body,
                  int64_t timeout_ns, struct error *err) {
    static const char *const headers[] = {"Content-Type: application/json", NULL};
    AUTO_FREE char *text = body ? json_dumps(body, JSON_COMPACT) : NULL;
    struct http_request request = {
        .method = method,
        .path = path,
        .headers = headers,
        .body = text,
        .body_size = text ? (int64_t)strlen(text) : 0,
        .reply_limit = MAX_REPLY_BYTES,
        .timeout_ns = timeout_ns ? timeout_ns : USUAL_TIMEOUT_NS,
    };
    return link_exchange(client, &request, err);
}

json_t *link_exchange(struct http_client *client, const struct http_request *request, struct error *err) {
    AUTO(http_reply_free) struct http_reply reply;
    struct error cause;
    if (http_call(client, request, &reply, &cause) < 0) {
        error_set(err, "no answer from %s: %s; %s", client->url, cause.message,
                  cause.number == EKEYREJECTED
                      ? "give its authority with --ca-file, and use a name that its certificate holds"
                      : "check that `gputap server` runs there");
        err->number = cause.number;
        return NULL;
    }
    json_auto_t *json = reply.size ? json_loadb(reply.body, reply.size, 0, NULL) : json_null();
    if (json && reply.status / 100 == 2)
        return json_incref(json);
    const char *message = json_string_value(json_object_get(json, "error"));
    if (message)
        error_set(err, "%s", message);
    else
        error_set(err, "%s answered with HTTP status %d, and not as a gputap server does; check --server",
                  client->url, reply.status);
    err->number = LINK_STATUS(reply.status);
    return NULL;
}

json_t *json_unix_ns(int64_t unix_ns) {
    return json_sprintf("%" PRId64, unix_ns);
}

int64_t json_unix_ns_value(const json_t *json) {
    char *end = NULL;
    int64_t unix_ns = json_is_string(json) ? strtoll(json_string_value(json), &end, 10) : 0;
    return unix_ns > 0 && unix_ns < LATEST_UNIX_NS && !*end ? unix_ns : 0;
}
