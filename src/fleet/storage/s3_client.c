#include "fleet/storage/s3_client.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/environment.h"
#include "base/memory.h"
#include "base/text.h"
#include "fleet/storage/digest.h"

#include <string.h>

#define PLAIN_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"
#define MAX_PLACE_BYTES 512
#define ATTEMPTS 4
#define FIRST_PAUSE_NS (50 * MILLISECOND_NS)
#define FIX_KEYS "check AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and AWS_SESSION_TOKEN"
#define FIX_REGION "set AWS_REGION to the bucket's region"

static const struct {
    const char *code, *fix;
} fixes[] = {
    {"NoSuchBucket", "create the bucket, or correct --data"},
    {"InvalidAccessKeyId", FIX_KEYS},
    {"SignatureDoesNotMatch", FIX_KEYS},
    {"ExpiredToken", "restart the server with fresh credentials"},
    {"AccessDenied", "allow these credentials to list, read, write and delete there"},
    {"PermanentRedirect", FIX_REGION},
    {"AuthorizationHeaderMalformed", FIX_REGION},
    {"RequestTimeTooSkewed", "set this machine's clock"},
};

static bool is_plain_path(const char *path) {
    return *path && *path != '/' && *path != '.' && !path[strspn(path, PLAIN_CHARACTERS "/")] &&
           !strstr(path, "//") && !strstr(path, "/.") && strlen(path) < MAX_PLACE_BYTES;
}

static int find_endpoint(struct s3_bucket *bucket, struct error *err) {
    const char *region = environment_value("AWS_REGION") ?: environment_value("AWS_DEFAULT_REGION") ?: "us-east-1";
    const char *endpoint = environment_value("AWS_ENDPOINT_URL_S3") ?: environment_value("AWS_ENDPOINT_URL");
    if (region[strspn(region, PLAIN_CHARACTERS)])
        return error_set(err, "AWS_REGION is no region's name; set it to one such as us-east-1");
    bucket->sigv4 = must_format("aws:amz:%s:s3", region);
    bucket->endpoint = endpoint ? must_strdup(endpoint) : must_format("https://s3.%s.amazonaws.com", region);
    if ((!text_starts_with(bucket->endpoint, "https://") && !text_starts_with(bucket->endpoint, "http://")) ||
        strpbrk(bucket->endpoint, "@?# "))
        return error_set(err,
                         "AWS_ENDPOINT_URL is no plain URL; set it to one such as https://s3.example.com");
    char *last = bucket->endpoint + strlen(bucket->endpoint) - 1;
    if (*last == '/')
        *last = '\0';
    return 0;
}

int s3_bucket_configure(struct s3_bucket *bucket, const char *place, struct error *err) {
    *bucket = (struct s3_bucket){.place = must_strdup(place)};
    const char *name = place + strlen("s3://"), *session = environment_value("AWS_SESSION_TOKEN");
    if (!is_plain_path(name))
        return error_set(err,
                         "--data takes s3://BUCKET/PREFIX, of letters, digits, dots, dashes and underscores");
    if (find_endpoint(bucket, err) < 0)
        return -1;
    int length = (int)strcspn(name, "/");
    const char *prefix = name + length + (name[length] == '/');
    bucket->url = must_format("%s/%.*s", bucket->endpoint, length, name);
    bucket->prefix = must_format("%s%s", prefix, *prefix && !text_ends_with(prefix, "/") ? "/" : "");
    bucket->session_header = session ? must_format("x-amz-security-token: %s", session) : NULL;
    bucket->client = (struct http_client){.url = bucket->url,
                                          .ca_file = environment_value("AWS_CA_BUNDLE"),
                                          .sigv4 = bucket->sigv4,
                                          .access_key = environment_value("AWS_ACCESS_KEY_ID"),
                                          .secret_key = environment_value("AWS_SECRET_ACCESS_KEY")};
    if (!bucket->client.access_key || !bucket->client.secret_key)
        return error_set(err, "%s needs credentials; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY", place);
    return 0;
}

void s3_bucket_free(struct s3_bucket *bucket) {
    free(bucket->place);
    free(bucket->endpoint);
    free(bucket->url);
    free(bucket->sigv4);
    free(bucket->prefix);
    free(bucket->session_header);
}

char *s3_next_element(const char **cursor, const char *name) {
    AUTO_FREE char *tag = must_format("<%s>", name);
    const char *text = *cursor ? strstr(*cursor, tag) : NULL;
    if (!text)
        return NULL;
    text += strlen(tag);
    *cursor = text + strcspn(text, "<");
    return must_format("%.*s", (int)(*cursor - text), text);
}

char *s3_element(const char *xml, const char *name) {
    return s3_next_element(&xml, name);
}

static int explain_refusal(const struct s3_bucket *bucket, const struct http_reply *reply,
                           struct error *err) {
    AUTO_FREE char *raw = s3_element(reply->body, "Code");
    AUTO_FREE char *code = text_fit(raw ? raw : "with no reason", 60, TEXT_CUT_END);
    const char *fix = "see that store's log";
    for (size_t i = 0; i < COUNT_OF(fixes); i++)
        if (strcmp(code, fixes[i].code) == 0)
            fix = fixes[i].fix;
    error_set(err, "cannot use %s: %s answered %d %s; %s", bucket->place, bucket->endpoint, reply->status,
              code, fix);
    err->number = strcmp(code, "NoSuchKey") == 0 ? ENOENT : 0;
    return -1;
}

enum outcome { OUTCOME_DONE, OUTCOME_PASSING, OUTCOME_LASTING };

static enum outcome try_call(struct s3_bucket *bucket, const struct http_request *request,
                             struct http_reply *reply, struct error *err) {
    struct error cause;
    if (request->reply_fd && (ftruncate(request->reply_fd, 0) < 0 || lseek(request->reply_fd, 0, SEEK_SET))) {
        error_from_errno(err, "cannot empty a file");
        return OUTCOME_LASTING;
    }
    if (http_call(&bucket->client, request, reply, &cause) < 0) {
        error_set(err, "cannot use %s at %s: %s; %s", bucket->place, bucket->endpoint, cause.message,
                  cause.number == EKEYREJECTED ? "name its authority in AWS_CA_BUNDLE"
                                               : "check that it runs, and AWS_ENDPOINT_URL");
        err->number = cause.number;
        return cause.number ? OUTCOME_LASTING : OUTCOME_PASSING;
    }
    /* The end of a multipart upload may fail after its status was sent. */
    bool is_ok = reply->status / 100 == 2;
    if (is_ok && !strstr(reply->body, "<Error>"))
        return OUTCOME_DONE;
    explain_refusal(bucket, reply, err);
    return is_ok || reply->status >= 500 || reply->status == 408 || reply->status == 429 ? OUTCOME_PASSING
                                                                                         : OUTCOME_LASTING;
}

int s3_call(struct s3_bucket *bucket, struct http_request request, struct http_reply *reply,
            struct error *err) {
    *reply = (struct http_reply){0};
    /* The store checks the body against it. */
    struct digest digest = digest_bytes(request.body, request.body ? request.body_size : 0);
    if (request.body_fd &&
        digest_file(request.body_fd, request.body_offset, request.body_size, &digest, err) < 0)
        return -1;
    AUTO_FREE char *checksum = must_format("x-amz-content-sha256: %s", digest.text);
    const char *const headers[] = {checksum, "Content-Type: application/octet-stream", bucket->session_header,
                                   NULL};
    request.headers = headers;
    for (int attempt = 1;; attempt++) {
        enum outcome outcome = try_call(bucket, &request, reply, err);
        if (outcome != OUTCOME_PASSING || attempt == ATTEMPTS || *bucket->client.cancel)
            return outcome == OUTCOME_DONE ? 0 : -1;
        http_reply_free(reply);
        clock_sleep_ns(FIRST_PAUSE_NS << attempt);
    }
}
