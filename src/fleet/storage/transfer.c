#include "fleet/storage/transfer.h"

#include "base/clock.h"
#include "base/log.h"
#include "fleet/link.h"
#include "fleet/storage/archive.h"
#include "serve/exchange.h"
#include "store/spool_folder.h"

#include <fcntl.h>
#include <string.h>
#include <sys/param.h>

#define SHORTEST_PAUSE_NS (4 * MILLISECOND_NS)
#define LONGEST_PAUSE_NS (2 * SECOND_NS)
#define RETRY_AFTER_NS SECOND_NS /* what the server asks for with a 429 */
#define TELL_INTERVAL_NS (500 * MILLISECOND_NS)
/* Past this many, the damage is not the network's. */
#define MAX_DAMAGED 16
#define DOWNLOAD_FILE "download"

struct sending {
    struct http_client *client;
    const char *capture;
    struct part_progress progress;
    struct archive archive;
    struct digest digest;
    int64_t received_bytes, piece_bytes; /* as the server last said. With no piece_bytes, ask it. */
    bool is_stored;
    int64_t pause_ns;
    int damaged;
    struct error obstacle;
};

static int pause_for(struct sending *sending, int64_t span_ns, struct error *err) {
    const struct part_progress *progress = &sending->progress;
    for (int64_t end_ns = clock_now_ns() + span_ns;;) {
        if ((sending->client->cancel && *sending->client->cancel) ||
            !progress->tell(progress->context, sending->received_bytes, sending->archive.size)) {
            error_set(err, "the upload was given up%s%s", *sending->obstacle.message ? ": " : "",
                      sending->obstacle.message);
            err->number = ECANCELED;
            return -1;
        }
        int64_t left_ns = end_ns - clock_now_ns();
        if (left_ns <= 0)
            return 0;
        clock_sleep_ns(MIN(left_ns, TELL_INTERVAL_NS));
    }
}

/* Longer each time, and uneven, so that a thousand agents do not come back at once. */
static int back_off(struct sending *sending, int64_t least_ns, struct error *err) {
    sending->pause_ns = MIN(MAX(sending->pause_ns * 5 / 4, least_ns), LONGEST_PAUSE_NS);
    return pause_for(sending, sending->pause_ns + clock_now_ns() % (sending->pause_ns / 4), err);
}

static int take_answer(struct sending *sending, const json_t *answer, struct error *err) {
    int64_t before = sending->received_bytes;
    sending->is_stored = json_is_true(json_object_get(answer, "is_stored"));
    sending->received_bytes = json_integer_value(json_object_get(answer, "received_bytes"));
    sending->piece_bytes = json_integer_value(json_object_get(answer, "piece_bytes"));
    if (sending->received_bytes < 0 || sending->received_bytes > sending->archive.size ||
        sending->piece_bytes < 1 || sending->piece_bytes > MAX_BODY_BYTES)
        return error_set(err, "%s does not answer as a gputap server does; check --server",
                         sending->client->url);
    if (sending->is_stored)
        return 0;
    if (sending->received_bytes > before)
        sending->pause_ns = 0;
    return sending->received_bytes == sending->archive.size ? back_off(sending, SHORTEST_PAUSE_NS, err)
                                                            : pause_for(sending, 0, err);
}

static int take_failure(struct sending *sending, struct error *err) {
    int status = -err->number;
    bool may_pass = status == STATUS_DAMAGED
                        ? ++sending->damaged < MAX_DAMAGED
                        : status / 100 != 4 || status == STATUS_TOO_MANY || status == 408;
    if (status == STATUS_UNAUTHORIZED)
        err->number = EACCES;
    if (!may_pass || err->number == ECANCELED)
        return -1;
    if (status != STATUS_TOO_MANY && strcmp(err->message, sending->obstacle.message) != 0) {
        sending->obstacle = *err;
        log_line("the upload of capture %s waits: %s", sending->capture, err->message);
    }
    sending->piece_bytes = 0;
    return status == STATUS_TOO_MANY ? pause_for(sending, RETRY_AFTER_NS, err)
                                     : back_off(sending, 25 * SHORTEST_PAUSE_NS, err);
}

/* Sends the next piece, or else asks how things stand. */
static int send_next(struct sending *sending, struct error *err) {
    static const char *const headers[] = {"Content-Type: " TYPE_BINARY, "Expect:", NULL};
    int64_t offset = sending->received_bytes,
            size = MIN(sending->piece_bytes, sending->archive.size - offset);
    AUTO_FREE char *piece = must_calloc(size + 1, 1);
    if (archive_read(&sending->archive, offset, piece, size, err) < 0)
        return -1;
    AUTO_FREE char *path = must_format("/agent/captures/%s/part?%s=%jd&sha256=%s", sending->capture,
                                       size ? "offset" : "bytes", size ? offset : sending->archive.size,
                                       size ? digest_bytes(piece, size).text : sending->digest.text);
    struct http_request request = {size ? "PUT" : "POST", path, headers, piece, .body_size = size};
    json_auto_t *answer = link_exchange(sending->client, &request, err);
    return answer ? take_answer(sending, answer, err) : take_failure(sending, err);
}

int part_send(struct http_client *client, const char *capture, const char *folder,
              struct part_progress progress, struct error *err) {
    struct profile *profile = profile_open(folder, err);
    if (!profile)
        return -1;
    struct sending sending = {client, capture, .progress = progress};
    int status = archive_open(&sending.archive, profile, err);
    if (status == 0)
        status = archive_digest(&sending.archive, &sending.digest, err);
    while (status == 0 && !sending.is_stored)
        status = send_next(&sending, err);
    archive_close(&sending.archive);
    profile_close(profile);
    return status;
}

static int download(struct http_client *client, const char *capture, const struct spool_folder *folder,
                    struct error *err) {
    /* With the mark, the next gputap to write here clears what one that was killed has left. */
    AUTO_CLOSE int mark_fd = folder_open(folder->fd, IMPORT_MARK_FILE, O_WRONLY | O_CREAT);
    AUTO_CLOSE int fd = mark_fd < 0 ? -1 : folder_open_nameless(folder->fd, DOWNLOAD_FILE);
    if (fd < 0)
        return error_from_errno(err, "cannot write to %s", folder->path);
    AUTO_FREE char *path = must_format("/profiles/%s/archive", capture);
    struct http_request request = {
        .path = path, .reply_fd = fd, .reply_limit = INT64_MAX, .timeout_ns = 3600 * SECOND_NS};
    json_auto_t *answer = link_exchange(client, &request, err);
    if (!answer || archive_unpack(fd, folder->path, (struct archive_limits){INT64_MAX, INT64_MAX}, err) < 0)
        return error_set(err, "cannot download the profile: %s", err->message);
    return 0;
}

int profile_fetch(struct http_client *client, const char *capture, const char *folder, struct error *err) {
    AUTO(spool_folder_close) struct spool_folder place;
    if (spool_folder_claim(&place, folder, err) < 0)
        return -1;
    if (download(client, capture, &place, err) == 0)
        return spool_folder_publish(&place, err);
    spool_folder_remove(&place);
    return -1;
}
