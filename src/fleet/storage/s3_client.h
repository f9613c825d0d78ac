#pragma once

/* Signed calls to one bucket of S3-compatible storage, with retries. */

#include "base/http_client.h"

struct s3_bucket {
    struct http_client client; /* never connected: a thread works with a copy of the bucket */
    char *place;               /* s3://BUCKET/PREFIX */
    char *endpoint, *url, *sigv4;
    char *prefix; /* empty, or ends with a slash */
    char *session_header;
};

/* Takes the endpoint, the region and the credentials from the environment alone. It needs freeing either way.
 */
int s3_bucket_configure(struct s3_bucket *bucket, const char *place, struct error *err);
void s3_bucket_free(struct s3_bucket *bucket);

/* Fails unless the store reports success, with the number ENOENT if the key is missing. The request has no
 * headers, and a query in its path is sorted and escaped, as the signature wants. The reply needs freeing. */
int s3_call(struct s3_bucket *bucket, struct http_request request, struct http_reply *reply,
            struct error *err);

/* The text of the next such element from `*cursor` on, or NULL. It moves the cursor past it. The caller
 * frees. */
char *s3_next_element(const char **cursor, const char *name);
char *s3_element(const char *xml, const char *name);
