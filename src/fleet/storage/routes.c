#include "fleet/storage/internal.h"

#include "base/clock.h"
#include "base/units.h"
#include "fleet/dispatch/dispatch.h"
#include "fleet/storage/archive.h"
#include "store/row_list.h"

#include <fcntl.h>
#include <string.h>
#include <sys/param.h>

/* The server holds a piece in memory for each agent that is sending. */
#define PIECE_BYTES (512 << 10)
#define MAX_WAITING_REQUESTS 2048
/* What a request costs an agent at least, so that empty ones are limited too. */
#define LEAST_COST_NS (2 * MILLISECOND_NS)

/* The state is a tally of instances, each with the time until which it has used up its rate. */
static void free_state(void *state) {
    tally_free(state);
}

static int check_rate(struct request *request, size_t size, struct error *err) {
    int64_t rate = request->fleet->storage->limits.agent_bytes_per_second, now_ns = clock_now_ns();
    const char *instance = request->caller.name;
    int64_t *used_until_ns = tally_row(request->state, instance, strlen(instance), sizeof *used_until_ns);
    if (*used_until_ns > now_ns + SECOND_NS)
        return request_refuse(request, STATUS_TOO_MANY, err,
                              "an agent may send %s a second; wait for a second", units_bytes(rate).text);
    *used_until_ns = MAX(*used_until_ns, now_ns) + MAX((int64_t)size * SECOND_NS / rate, LEAST_COST_NS);
    return 0;
}

/* Gives the error the status that tells an agent whether to try again. */
static int refuse_for(struct request *request, struct error *err) {
    static const struct {
        int number;
        enum http_status status;
    } statuses[] = {{EBADMSG, STATUS_BAD_REQUEST},
                    {EILSEQ, STATUS_DAMAGED},
                    {EFBIG, STATUS_TOO_LARGE},
                    {ENOSPC, STATUS_NO_ROOM},
                    {EDQUOT, STATUS_NO_ROOM}};
    enum http_status status = STATUS_BUSY;
    for (size_t i = 0; i < COUNT_OF(statuses); i++)
        if (statuses[i].number == err->number)
            status = statuses[i].status;
    /* The agent will wait, and so will whoever watches the capture. */
    if (status >= STATUS_FAILED && request->caller.role == ROLE_AGENT)
        dispatch_note_delay(request->fleet, request_text(request, "capture"), err);
    return request_refuse(request, status, err, "%s", err->message);
}

static int refuse_stranger(struct request *request, struct error *err) {
    return request_refuse(request, STATUS_CONFLICT, err,
                          "no such capture waits for a part from %s; drop the part", request->caller.name);
}

static int64_t received_bytes(const struct storage *storage, const struct part *part) {
    return part->is_stored ? part->bytes
                           : MAX(folder_file_size(storage->state_fd, part_incoming_path(part).text), 0);
}

static int reply_state(struct request *request, const struct part *part, int64_t bytes, struct error *err) {
    return reply_json(request,
                      json_pack("{sI sI sb}", "received_bytes", bytes, "piece_bytes",
                                MIN(PIECE_BYTES, request->fleet->storage->limits.agent_bytes_per_second),
                                "is_stored", part->is_stored),
                      err);
}

/* The sender's own part: the instance is its token's. Gives 1 while that is being stored. */
static int find_part(struct request *request, struct part *part, struct error *err) {
    struct storage *storage = request->fleet->storage;
    const char *capture = request_text(request, "capture");
    size_t size;
    request_body(request, &size);
    if (check_rate(request, size, err) < 0)
        return -1;
    if (!capture_id_is_valid(capture))
        return refuse_stranger(request, err);
    if (!digest_is_valid(request_text(request, "sha256")))
        return request_refuse(request, STATUS_BAD_REQUEST, err,
                              "sha256 is missing or malformed; give 64 lower-case hexadecimal digits");
    *part = part_named(capture, request->caller.name);
    /* In this order, a part that is stored meanwhile is not taken for one that never came. */
    int is_busy = intake_ask(storage->intake, part, err);
    if (is_busy < 0 || part_find(storage, part, err) < 0)
        return refuse_for(request, err);
    if (!part->is_stored && !dispatch_awaits_part(request->fleet, capture, part->instance))
        return refuse_stranger(request, err);
    return is_busy;
}

/* An agent that missed the first acknowledgement may ask when the capture has ended. */
static int acknowledge(struct request *request, const struct part *part, struct error *err) {
    if (!dispatch_take_part(request->fleet, part->capture, part->instance)) {
        json_auto_t *record = record_find(request->fleet->storage, part->capture, err);
        if (!record)
            return refuse_stranger(request, err);
    }
    return reply_state(request, part, part->bytes, err);
}

static int go_on(struct request *request, const struct part *part, int64_t bytes, struct error *err) {
    if (bytes == part->bytes)
        intake_add(request->fleet->storage->intake, part);
    return reply_state(request, part, bytes, err);
}

static int announce(struct request *request, struct error *err) {
    struct storage *storage = request->fleet->storage;
    struct part part = {0};
    int64_t bytes = 0;
    if (request_require(request, "bytes", err) < 0 ||
        request_integer(request, "bytes", 1, INT64_MAX, &bytes, err) < 0)
        return -1;
    int is_busy = find_part(request, &part, err);
    if (is_busy < 0)
        return -1;
    const char *digest = request_text(request, "sha256");
    bool is_same = part.bytes == bytes && strcmp(part.digest.text, digest) == 0;
    if (part.is_stored)
        return is_same ? acknowledge(request, &part, err)
                       : request_refuse(request, STATUS_CONFLICT, err,
                                        "%s has sent another part for this capture; drop this one",
                                        part.instance);
    /* The row of one that is being refused may be gone already. The next request hears why. */
    if (is_busy && (is_same || !part.number))
        return reply_state(request, &part, bytes, err);
    if (is_busy)
        return request_refuse(request, STATUS_BUSY, err, "another part of %s is being stored; ask again",
                              part.instance);
    if (is_same)
        return go_on(request, &part, received_bytes(storage, &part), err);
    part.bytes = bytes;
    memcpy(part.digest.text, digest, sizeof part.digest.text);
    if (part_announce(storage, &part, err) < 0)
        return refuse_for(request, err);
    if (dispatch_awaits_part(request->fleet, part.capture, part.instance))
        return reply_state(request, &part, 0, err);
    /* The capture has just ended, and its rows may have been removed before this one came. */
    part_forget(storage, &part, err);
    return refuse_stranger(request, err);
}

static int take_piece(struct request *request, struct error *err) {
    struct storage *storage = request->fleet->storage;
    struct part part = {0};
    int64_t offset = 0;
    if (request_require(request, "offset", err) < 0 ||
        request_integer(request, "offset", 0, INT64_MAX, &offset, err) < 0)
        return -1;
    int is_busy = find_part(request, &part, err);
    if (is_busy < 0)
        return -1;
    if (!part.number)
        return request_refuse(request, STATUS_BAD_REQUEST, err, "the part was not announced; POST it first");
    if (part.is_stored)
        return acknowledge(request, &part, err);
    int64_t bytes = is_busy ? part.bytes : received_bytes(storage, &part);
    if (is_busy || offset != bytes)
        return reply_state(request, &part, bytes, err);
    size_t size;
    const void *piece = request_body(request, &size);
    if ((int64_t)size > part.bytes - offset)
        return request_refuse(request, STATUS_TOO_LARGE, err,
                              "the part is longer than was announced; POST it again");
    if (strcmp(digest_bytes(piece, size).text, request_text(request, "sha256")) != 0)
        return request_refuse(request, STATUS_DAMAGED, err,
                              "a piece does not match its SHA-256; send it again");
    /* What a failed write leaves is a start of the piece, so the upload goes on from there. */
    if (folder_write(storage->state_fd, part_incoming_path(&part).text, O_APPEND, piece, size) < 0) {
        error_from_errno(err, "cannot write to %s on the server", request->fleet->options.state);
        storage_note_failure(storage, err);
        cache_evict(storage->cache);
        return refuse_for(request, err);
    }
    metric_add(request->fleet, &received_metric, NULL, (double)size);
    return go_on(request, &part, offset + (int64_t)size, err);
}

static int describe(struct request *request, struct error *err) {
    const struct fleet *fleet = request->fleet;
    json_t *totals = storage_totals(fleet->storage, err);
    if (!totals)
        return -1;
    json_object_update_new(totals, json_pack("{ss so so}", "kind", fleet->storage->backend->name, "keep_days",
                                             json_nonzero_or_null(fleet->options.keep_days), "keep_bytes",
                                             json_nonzero_or_null(fleet->options.keep_bytes)));
    return reply_json(request, totals, err);
}

static int download(struct request *request, struct error *err) {
    struct storage *storage = request->fleet->storage;
    AUTO(archive_close) struct archive archive;
    if (archive_open(&archive, request->profile, err) < 0)
        return -1;
    AUTO_CLOSE int fd =
        storage_make_room(storage, archive.size, err) < 0 ? -1 : cache_scratch_file(storage->cache, err);
    if (fd < 0 || archive_save(&archive, fd, err) < 0)
        return refuse_for(request, err);
    reply_file(request, take_fd(&fd), "application/x-tar",
               folder_path("%s.tar", request_text(request, "profile")).text);
    return 0;
}

static const struct route routes[] = {
    {.path = "/agent/captures/{capture}/part", .answer = announce, .method = "POST", .needs = ROLE_AGENT},
    {.path = "/agent/captures/{capture}/part", .answer = take_piece, .method = "PUT", .needs = ROLE_AGENT},
    {.path = "/storage", .answer = describe, .needs = ROLE_VIEWER},
    {.path = "archive", .answer = download, .is_slow = true},
    {0},
};

const struct service storage_service = {routes, sizeof(struct tally), .free_state = free_state,
                                        .max_waiting = MAX_WAITING_REQUESTS};
