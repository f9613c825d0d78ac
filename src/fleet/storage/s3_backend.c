/* Objects in a bucket of S3-compatible storage. */

#include "fleet/storage/backend.h"

#include "base/cleanup.h"
#include "base/text.h"
#include "fleet/storage/s3_client.h"

#include <string.h>
#include <sys/param.h>

/* A larger object is a multipart upload, so that a broken connection costs one piece. */
#define PIECE_BYTES (16 << 20)
#define MAX_PIECES 10000
#define MAX_LISTING_BYTES (16 << 20)
#define CHECK_KEY "write-check"

static void hang_up(struct s3_bucket *bucket) {
    http_client_close(&bucket->client);
}

/* A copy of the store's bucket, with a connection for one operation. */
#define CONNECTED(name, store) AUTO(hang_up) struct s3_bucket name = *(const struct s3_bucket *)(store)

static char *object_path(const struct s3_bucket *bucket, const char *key) {
    return must_format("/%s" OBJECTS_FOLDER "/%s", bucket->prefix, key);
}

static int call_plainly(struct s3_bucket *bucket, struct http_request request, struct error *err) {
    AUTO(http_reply_free) struct http_reply reply;
    return s3_call(bucket, request, &reply, err);
}

static int lacks(const struct s3_bucket *bucket, const char *what, struct error *err) {
    return error_set(err, "the answer of %s has no %s; check that it is S3-compatible storage",
                     bucket->endpoint, what);
}

static int send_pieces(struct s3_bucket *bucket, const char *path, const char *upload, int fd, int64_t size,
                       FILE *receipts, struct error *err) {
    int64_t piece_bytes = MAX(PIECE_BYTES, size / MAX_PIECES + 1);
    fputs("<CompleteMultipartUpload>", receipts);
    for (int64_t number = 1, offset = 0; offset < size; number++, offset += piece_bytes) {
        AUTO_FREE char *target = must_format("%s?partNumber=%jd&uploadId=%s", path, number, upload);
        struct http_request request = {"PUT", target, .body_fd = fd, .body_offset = offset,
                                       .body_size = MIN(piece_bytes, size - offset)};
        AUTO(http_reply_free) struct http_reply reply;
        if (s3_call(bucket, request, &reply, err) < 0)
            return -1;
        AUTO_FREE char *tag = http_reply_header(&reply, "ETag");
        if (!tag)
            return lacks(bucket, "ETag", err);
        fprintf(receipts, "<Part><PartNumber>%jd</PartNumber><ETag>%s</ETag></Part>", number, tag);
    }
    fputs("</CompleteMultipartUpload>", receipts);
    return 0;
}

/* If this fails, the next start tries again. */
static void abandon(struct s3_bucket *bucket, const char *path, const char *upload) {
    AUTO_FREE char *target = must_format("%s?uploadId=%s", path, upload);
    call_plainly(bucket, (struct http_request){.method = "DELETE", .path = target}, &(struct error){0});
}

static int put_in_pieces(struct s3_bucket *bucket, const char *path, int fd, int64_t size,
                         struct error *err) {
    AUTO_FREE char *beginning = must_format("%s?uploads=", path);
    AUTO(http_reply_free) struct http_reply reply;
    if (s3_call(bucket, (struct http_request){.method = "POST", .path = beginning}, &reply, err) < 0)
        return -1;
    AUTO_FREE char *id = s3_element(reply.body, "UploadId");
    if (!id)
        return lacks(bucket, "UploadId", err);
    AUTO_FREE char *upload = http_escape(id), *receipts = NULL;
    AUTO_FREE char *target = must_format("%s?uploadId=%s", path, upload);
    size_t length;
    FILE *out = open_memstream(&receipts, &length);
    int status = send_pieces(bucket, path, upload, fd, size, out, err);
    fclose(out);
    struct http_request ending = {"POST", target, .body = receipts, .body_size = (int64_t)length};
    if (status == 0 && call_plainly(bucket, ending, err) == 0)
        return 0;
    abandon(bucket, path, upload);
    return -1;
}

static int put_object(void *store, const char *key, int fd, int64_t size, struct error *err) {
    CONNECTED(bucket, store);
    AUTO_FREE char *path = object_path(&bucket, key);
    if (size > PIECE_BYTES)
        return put_in_pieces(&bucket, path, fd, size, err);
    return call_plainly(&bucket, (struct http_request){"PUT", path, .body_fd = fd, .body_size = size}, err);
}

static int get_object(void *store, const char *key, int fd, struct error *err) {
    CONNECTED(bucket, store);
    AUTO_FREE char *path = object_path(&bucket, key);
    return call_plainly(&bucket,
                        (struct http_request){.path = path, .reply_fd = fd, .reply_limit = INT64_MAX}, err);
}

static int remove_object(void *store, const char *key, struct error *err) {
    CONNECTED(bucket, store);
    AUTO_FREE char *path = object_path(&bucket, key);
    int status = call_plainly(&bucket, (struct http_request){.method = "DELETE", .path = path}, err);
    return status < 0 && err->number != ENOENT ? -1 : 0;
}

static void take_names(const char *xml, const char *element, const char *prefix, folder_names *names) {
    for (char *key; (key = s3_next_element(&xml, element)); free(key)) {
        const char *name = text_starts_with(key, prefix) ? key + strlen(prefix) : "";
        if (*name)
            *LIST_APPEND(names) = folder_path("%.*s", (int)strcspn(name, "/"), name);
    }
}

static int list_objects(void *store, const char *capture, folder_names *names, struct error *err) {
    CONNECTED(bucket, store);
    AUTO_FREE char *prefix =
        must_format("%s" OBJECTS_FOLDER "/%s%s", bucket.prefix, capture ?: "", capture ? "/" : "");
    AUTO_FREE char *escaped = http_escape(prefix), *page = must_strdup("");
    for (;;) {
        AUTO_FREE char *path =
            must_format("?%s%s%sdelimiter=%%2F&list-type=2&prefix=%s", *page ? "continuation-token=" : "",
                        page, *page ? "&" : "", escaped);
        AUTO(http_reply_free) struct http_reply reply;
        if (s3_call(&bucket, (struct http_request){.path = path, .reply_limit = MAX_LISTING_BYTES}, &reply,
                    err) < 0)
            return -1;
        if (!strstr(reply.body, "<ListBucketResult"))
            return lacks(&bucket, "listing", err);
        take_names(reply.body, capture ? "Key" : "Prefix", prefix, names);
        if (!strstr(reply.body, "<IsTruncated>true"))
            return 0;
        AUTO_FREE char *token = s3_element(reply.body, "NextContinuationToken"), *previous = page;
        page = http_escape(token ?: "");
        if (!*page || strcmp(page, previous) == 0)
            return lacks(&bucket, "next page", err);
    }
}

/* Their pieces take room, and no listing of objects shows them. A store may forbid this, and work without it.
 */
static void abandon_unfinished(void *store) {
    CONNECTED(bucket, store);
    AUTO_FREE char *root = object_path(&bucket, "");
    AUTO_FREE char *escaped = http_escape(root + 1);
    AUTO_FREE char *listing = must_format("?prefix=%s&uploads=", escaped);
    AUTO(http_reply_free) struct http_reply reply;
    if (s3_call(&bucket, (struct http_request){.path = listing}, &reply, &(struct error){0}) < 0)
        return;
    for (const char *at = reply.body; (at = strstr(at, "<Upload>")); at++) {
        AUTO_FREE char *key = s3_element(at, "Key"), *id = s3_element(at, "UploadId");
        AUTO_FREE char *path = must_format("/%s", key ?: ""), *upload = http_escape(id ?: "");
        if (*upload && text_starts_with(path, root))
            abandon(&bucket, path, upload);
    }
}

static void close_store(void *store) {
    s3_bucket_free(store);
    free(store);
}

/* The listing comes first: some stores make a missing bucket when it is written to. */
static int check_access(void *store, struct error *err) {
    folder_names names = {0};
    int status = list_objects(store, CHECK_KEY, &names, err);
    free(names.items);
    return status < 0 || put_object(store, CHECK_KEY, 0, 0, err) < 0 ? -1
                                                                     : remove_object(store, CHECK_KEY, err);
}

static void *open_store(const char *place, const atomic_bool *stopping, struct error *err) {
    struct s3_bucket *bucket = must_calloc(1, sizeof *bucket);
    int status = s3_bucket_configure(bucket, place, err);
    bucket->client.cancel = stopping;
    if (status < 0 || check_access(bucket, err) < 0) {
        close_store(bucket);
        return NULL;
    }
    abandon_unfinished(bucket);
    return bucket;
}

const struct backend s3_backend = {"s3",       "s3://",      open_store,    put_object,
                                   get_object, list_objects, remove_object, close_store};
