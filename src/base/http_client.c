#include "base/http_client.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/memory.h"
#include "base/units.h"

#define CURL_DISABLE_DEPRECATION
#include <ctype.h>
#include <curl/curl.h>
#include <dlfcn.h>
#include <pthread.h>
#include <string.h>
#include <sys/param.h>

#define USUAL_REPLY_LIMIT (1 << 20)
#define CONNECT_LIMIT_S 10L
#define STALL_LIMIT_S 30L

#define CURL_FUNCTIONS(X) \
    X(global_init);       \
    X(easy_init);         \
    X(easy_reset);        \
    X(easy_setopt);       \
    X(easy_perform);      \
    X(easy_getinfo);      \
    X(easy_strerror);     \
    X(easy_cleanup);      \
    X(slist_append);      \
    X(slist_free_all)

static struct {
#define DECLARE(name) __typeof__(curl_##name) *name
    CURL_FUNCTIONS(DECLARE);
} curl;

struct transfer {
    struct http_client *client;
    const struct http_request *request;
    FILE *body, *headers;
    int64_t sent, received, reply_limit;
    int failure; /* an errno */
};

static void load_curl(void) {
    void *library = dlopen("libcurl.so.4", RTLD_LAZY);
    if (!library)
        return;
#define LOAD(name) curl.name = dlsym(library, "curl_" #name)
    CURL_FUNCTIONS(LOAD);
    curl.global_init(CURL_GLOBAL_DEFAULT);
}

static int status_of(CURL *connection) {
    long status = 0;
    curl.easy_getinfo(connection, CURLINFO_RESPONSE_CODE, &status);
    return (int)status;
}

static size_t take_body(char *bytes, size_t one, size_t size, void *context) {
    struct transfer *transfer = context;
    transfer->received += (int64_t)size;
    bool to_file = transfer->request->reply_fd && status_of(transfer->client->connection) / 100 == 2;
    /* A file's limit is not that of the error which comes in its place. */
    if (transfer->received >
        (transfer->request->reply_fd && !to_file ? USUAL_REPLY_LIMIT : transfer->reply_limit)) {
        transfer->failure = EFBIG;
        return 0;
    }
    if (!to_file)
        return fwrite(bytes, one, size, transfer->body);
    for (size_t done = 0; done < size;) {
        ssize_t written = write(transfer->request->reply_fd, bytes + done, size - done);
        if (written < 0) {
            transfer->failure = errno;
            return 0;
        }
        done += written;
    }
    return size;
}

static size_t take_header(char *bytes, size_t one, size_t size, void *context) {
    FILE *headers = ((struct transfer *)context)->headers;
    return ftell(headers) > USUAL_REPLY_LIMIT ? 0 : fwrite(bytes, one, size, headers);
}

static size_t give_body(char *bytes, size_t one, size_t room, void *context) {
    struct transfer *transfer = context;
    const struct http_request *request = transfer->request;
    size_t wanted = MIN(one * room, (size_t)(request->body_size - transfer->sent));
    ssize_t size = wanted ? pread(request->body_fd, bytes, wanted, request->body_offset + transfer->sent) : 0;
    if (wanted && size <= 0) {
        transfer->failure = size ? errno : ENODATA;
        return CURL_READFUNC_ABORT;
    }
    transfer->sent += size;
    return size;
}

/* libcurl starts over when a kept connection turns out to be closed. */
static int rewind_body(void *context, curl_off_t offset, int origin) {
    ((struct transfer *)context)->sent = offset;
    return origin == SEEK_SET ? CURL_SEEKFUNC_OK : CURL_SEEKFUNC_CANTSEEK;
}

static int check_cancel(void *context, curl_off_t to_get, curl_off_t got, curl_off_t to_send,
                        curl_off_t sent) {
    (void)to_get, (void)got, (void)to_send, (void)sent;
    struct transfer *transfer = context;
    if (*transfer->client->cancel)
        transfer->failure = ECANCELED;
    return transfer->failure == ECANCELED;
}

/* The tarball's libcurl knows only where Debian keeps the authorities that a host trusts. */
static const char *host_authorities(void) {
    static const char *const bundles[] = {"/etc/ssl/certs/ca-certificates.crt",
                                          "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem"};
    for (size_t i = 0; i < COUNT_OF(bundles); i++)
        if (access(bundles[i], R_OK) == 0)
            return bundles[i];
    return NULL;
}

static void set_client_options(struct transfer *transfer) {
    const struct http_client *client = transfer->client;
    CURL *connection = client->connection;
    curl.easy_setopt(connection, CURLOPT_PROTOCOLS, (long)(CURLPROTO_HTTP | CURLPROTO_HTTPS));
    curl.easy_setopt(connection, CURLOPT_SSLVERSION, (long)CURL_SSLVERSION_TLSv1_2);
    curl.easy_setopt(connection, CURLOPT_NOSIGNAL, 1L);
    curl.easy_setopt(connection, CURLOPT_PATH_AS_IS, 1L);
    curl.easy_setopt(connection, CURLOPT_CONNECTTIMEOUT, CONNECT_LIMIT_S);
    curl.easy_setopt(connection, CURLOPT_USERAGENT, "gputap/" GPUTAP_VERSION);
    if (client->ignores_proxy)
        curl.easy_setopt(connection, CURLOPT_PROXY, "");
    if (client->ca_file) {
        curl.easy_setopt(connection, CURLOPT_CAINFO, client->ca_file);
        curl.easy_setopt(connection, CURLOPT_CAPATH, NULL);
    } else if (host_authorities()) {
        curl.easy_setopt(connection, CURLOPT_CAINFO, host_authorities());
    }
    if (client->sigv4) {
        curl.easy_setopt(connection, CURLOPT_AWS_SIGV4, client->sigv4);
        curl.easy_setopt(connection, CURLOPT_USERNAME, client->access_key);
        curl.easy_setopt(connection, CURLOPT_PASSWORD, client->secret_key);
    }
    if (client->cancel) {
        curl.easy_setopt(connection, CURLOPT_XFERINFOFUNCTION, check_cancel);
        curl.easy_setopt(connection, CURLOPT_XFERINFODATA, transfer);
        curl.easy_setopt(connection, CURLOPT_NOPROGRESS, 0L);
    }
}

static void set_request_options(struct transfer *transfer) {
    const struct http_request *request = transfer->request;
    CURL *connection = transfer->client->connection;
    const char *method = request->method ? request->method : "GET";
    if (request->body_size && !request->body) {
        curl.easy_setopt(connection, CURLOPT_UPLOAD, 1L);
        curl.easy_setopt(connection, CURLOPT_INFILESIZE_LARGE, (curl_off_t)request->body_size);
        curl.easy_setopt(connection, CURLOPT_READFUNCTION, give_body);
        curl.easy_setopt(connection, CURLOPT_READDATA, transfer);
        curl.easy_setopt(connection, CURLOPT_SEEKFUNCTION, rewind_body);
        curl.easy_setopt(connection, CURLOPT_SEEKDATA, transfer);
    } else if (request->body || *method == 'P') {
        curl.easy_setopt(connection, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)request->body_size);
        curl.easy_setopt(connection, CURLOPT_POSTFIELDS, request->body ? request->body : "");
    } else if (strcmp(method, "HEAD") == 0) {
        curl.easy_setopt(connection, CURLOPT_NOBODY, 1L);
    }
    curl.easy_setopt(connection, CURLOPT_CUSTOMREQUEST, method);
    if (request->timeout_ns) {
        curl.easy_setopt(connection, CURLOPT_TIMEOUT_MS, (long)MAX(request->timeout_ns / MILLISECOND_NS, 1));
    } else {
        curl.easy_setopt(connection, CURLOPT_LOW_SPEED_LIMIT, 1L);
        curl.easy_setopt(connection, CURLOPT_LOW_SPEED_TIME, STALL_LIMIT_S);
    }
    curl.easy_setopt(connection, CURLOPT_WRITEFUNCTION, take_body);
    curl.easy_setopt(connection, CURLOPT_WRITEDATA, transfer);
    curl.easy_setopt(connection, CURLOPT_HEADERFUNCTION, take_header);
    curl.easy_setopt(connection, CURLOPT_HEADERDATA, transfer);
}

static struct curl_slist *list_headers(const struct http_client *client, const struct http_request *request) {
    struct curl_slist *headers = NULL;
    for (const char *const *header = request->headers; header && *header; header++)
        headers = curl.slist_append(headers, *header);
    if (client->token) {
        AUTO_FREE char *authorization = must_format("Authorization: Bearer %s", client->token);
        headers = curl.slist_append(headers, authorization);
    }
    return headers;
}

static int explain(const struct transfer *transfer, CURLcode result, struct error *err) {
    errno = transfer->failure;
    if (errno == EFBIG)
        error_set(err, "the answer is over %s", units_bytes(transfer->reply_limit).text);
    else if (errno == ECANCELED)
        error_set(err, "the request was cancelled");
    else if (errno)
        error_from_errno(err, "cannot %s",
                         result == CURLE_WRITE_ERROR ? "store the answer" : "read what is sent");
    else
        error_set(err, "%s", curl.easy_strerror(result));
    bool trusts_nobody = result == CURLE_SSL_CACERT_BADFILE && !transfer->client->ca_file;
    err->number =
        result == CURLE_PEER_FAILED_VERIFICATION || trusts_nobody ? EKEYREJECTED : transfer->failure;
    return -1;
}

int http_call(struct http_client *client, const struct http_request *request, struct http_reply *reply,
              struct error *err) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    *reply = (struct http_reply){0};
    pthread_once(&once, load_curl);
    if (!client->connection && !(curl.easy_init && (client->connection = curl.easy_init())))
        return error_set(err, "libcurl.so.4 cannot be loaded; install libcurl4");
    size_t headers_size;
    AUTO_FCLOSE FILE *body = open_memstream(&reply->body, &reply->size);
    AUTO_FCLOSE FILE *headers = open_memstream(&reply->headers, &headers_size);
    if (!body || !headers)
        return error_from_errno(err, "cannot hold an answer");
    struct transfer transfer = {client, request, body, headers,
                                .reply_limit =
                                    request->reply_limit ? request->reply_limit : USUAL_REPLY_LIMIT};
    AUTO_FREE char *url = must_format("%s%s", client->url, request->path ? request->path : "");
    struct curl_slist *sent_headers = list_headers(client, request);
    curl.easy_setopt(client->connection, CURLOPT_URL, url);
    curl.easy_setopt(client->connection, CURLOPT_HTTPHEADER, sent_headers);
    set_client_options(&transfer);
    set_request_options(&transfer);
    CURLcode result = curl.easy_perform(client->connection);
    reply->status = status_of(client->connection);
    curl.easy_reset(client->connection);
    curl.slist_free_all(sent_headers);
    return result == CURLE_OK ? 0 : explain(&transfer, result, err);
}

char *http_reply_header(const struct http_reply *reply, const char *name) {
    AUTO_FREE char *start = must_format("\n%s:", name);
    const char *value = reply->headers ? strcasestr(reply->headers, start) : NULL;
    if (!value)
        return NULL;
    value += strlen(start);
    value += strspn(value, " \t");
    return must_format("%.*s", (int)strcspn(value, "\r\n"), value);
}

void http_reply_free(struct http_reply *reply) {
    free(reply->body);
    free(reply->headers);
    *reply = (struct http_reply){0};
}

void http_client_close(struct http_client *client) {
    if (client->connection)
        curl.easy_cleanup(client->connection);
    client->connection = NULL;
}

char *http_escape(const char *text) {
    char *escaped = must_calloc(strlen(text) + 1, 3), *end = escaped;
    for (const unsigned char *at = (const unsigned char *)text; *at; at++)
        end += sprintf(end, *at < 0x80 && (isalnum(*at) || strchr("-._~", *at)) ? "%c" : "%%%02X", *at);
    return escaped;
}
