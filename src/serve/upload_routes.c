#include "serve/upload.h"

#include "base/clock.h"
#include "base/units.h"
#include "serve/router.h"
#include "store/folder.h"

#include <fcntl.h>
#include <string.h>
#include <sys/statvfs.h>

#define MAX_UPLOAD_BYTES (INT64_C(64) << 30)
#define MAX_FILES 4096
#define MAX_NAME_BYTES 255
#define MAX_PROFILES 32
#define MAX_UNFINISHED 16
#define IDLE_LIMIT_NS (600 * SECOND_NS)
#define LONGEST_IMPORT_MS 1800000
#define MAX_IMPORT_MEMORY_BYTES (INT64_C(4) << 30)
#define FIX_LARGE "; name the files to `gputap view` instead"
#define FIX_ROOM "; run gputap with TMPDIR set to a folder with more room"

struct uploads {
    LIST(struct upload *) list;
    int64_t last_id;
};

static bool is_importing(const struct upload *upload) {
    return upload->state == UPLOAD_READING || upload->state == UPLOAD_ANALYSING;
}

static void upload_free(struct upload *upload) {
    upload->is_cancelled = true;
    if (upload->state == UPLOAD_RECEIVING)
        upload_remove(upload, "");
    else
        pthread_join(upload->thread, NULL);
    json_decref(upload->names);
    free(upload->folder);
    free(upload->profile);
    free(upload);
}

/* Drops those that were cancelled or forgotten. It waits for no import. */
static void tidy(struct uploads *uploads) {
    for (size_t i = uploads->list.count; i--;) {
        struct upload *upload = uploads->list.items[i];
        if (is_importing(upload) ||
            !(upload->is_cancelled || clock_now_ns() - upload->asked_ns > IDLE_LIMIT_NS))
            continue;
        upload_free(upload);
        uploads->list.items[i] = uploads->list.items[--uploads->list.count];
    }
}

static void cancel_all(struct uploads *uploads) {
    LIST_EACH (upload, &uploads->list)
        (*upload)->is_cancelled = true;
}

static void free_state(void *state) {
    struct uploads *uploads = state;
    cancel_all(uploads);
    LIST_EACH (upload, &uploads->list)
        upload_free(*upload);
    free(uploads->list.items);
}

static int reply_state(struct request *request, const struct upload *upload, struct error *err) {
    static const char *const states[] = {"receiving", "reading", "analysing", "open", "failed"};
    enum upload_state state = upload->state;
    return reply_json(request,
                      json_pack("{sI ss sI sI si ss? so}", "id", upload->id, "state",
                                upload->is_cancelled ? "cancelled" : states[state], "done_bytes",
                                state >= UPLOAD_OPEN ? upload->all_bytes : upload->done_bytes, "all_bytes",
                                upload->all_bytes, "piece_bytes", MAX_BODY_BYTES, "profile",
                                state == UPLOAD_OPEN ? upload->profile : NULL, "error",
                                json_text_or_null(state == UPLOAD_FAILED ? upload->failure.message : NULL)),
                      err);
}

static int check_room(struct request *request, int64_t bytes, struct error *err) {
    if (bytes > MAX_UPLOAD_BYTES)
        return request_refuse(request, STATUS_TOO_LARGE, err,
                              "the files hold %s, and the page takes %s" FIX_LARGE, units_bytes(bytes).text,
                              units_bytes(MAX_UPLOAD_BYTES).text);
    int64_t promised_bytes = 0, unfinished = 0;
    /* Without a fleet there is one user, whose new upload will cancel the old. */
    const struct uploads *others = request->fleet ? request->state : &(struct uploads){0};
    LIST_EACH (other, &others->list) {
        unfinished += (*other)->state < UPLOAD_OPEN;
        promised_bytes +=
            (*other)->state == UPLOAD_RECEIVING ? (*other)->all_bytes - (*other)->done_bytes : 0;
    }
    if (unfinished >= MAX_UNFINISHED)
        return request_refuse(request, STATUS_TOO_MANY, err,
                              "%d uploads are under way, which is the limit; wait for one to end",
                              MAX_UNFINISHED);
    struct statvfs disk;
    if (statvfs(request->scratch, &disk) == 0 &&
        (uint64_t)(bytes + promised_bytes) / disk.f_frsize >= disk.f_bavail)
        return request_refuse(request, STATUS_TOO_LARGE, err, "%s has no room for %s" FIX_ROOM,
                              request->scratch, units_bytes(bytes).text);
    if (!request->fleet && library_at(request->exchange->library, MAX_PROFILES - 1))
        return request_refuse(request, STATUS_CONFLICT, err,
                              "%d profiles are open, which is the limit; run another `gputap view`",
                              MAX_PROFILES);
    return 0;
}

static int begin_upload(struct request *request, struct error *err) {
    struct uploads *uploads = request->state;
    int64_t bytes = 0;
    tidy(uploads);
    if (request_require(request, "bytes", err) < 0 ||
        request_integer(request, "bytes", 0, INT64_MAX, &bytes, err) < 0 ||
        check_room(request, bytes, err) < 0)
        return -1;
    if (!request->fleet) {
        cancel_all(uploads);
        tidy(uploads);
    }
    /* From the clock, so that a page which outlived a restart does not send into another's upload. */
    uploads->last_id = (uploads->last_id ?: clock_read_ns(CLOCK_REALTIME) / MILLISECOND_NS) + 1;
    struct upload *upload = *LIST_APPEND(&uploads->list) = must_calloc(1, sizeof *upload);
    *upload = (struct upload){.id = uploads->last_id,
                              .owner = request->caller,
                              .library = request->exchange->library,
                              .folder = must_format("%s/upload-%jd", request->scratch, uploads->last_id),
                              .names = json_array(),
                              .all_bytes = bytes,
                              .asked_ns = clock_now_ns()};
    return reply_state(request, upload, err);
}

static struct upload *find_upload(struct request *request, bool must_receive, struct error *err) {
    struct uploads *uploads = request->state;
    struct upload *upload = NULL;
    int64_t id = 0;
    if (request_integer(request, "upload", 0, INT64_MAX, &id, err) < 0)
        return NULL;
    LIST_EACH (each, &uploads->list)
        if ((*each)->id == id && !(*each)->is_cancelled &&
            strcmp((*each)->owner.name, request->caller.name) == 0)
            upload = *each;
    if (!upload)
        request_refuse(request, STATUS_NOT_FOUND, err,
                       "this upload was cancelled, or a newer one took its place; send the files again");
    else if (must_receive && upload->state != UPLOAD_RECEIVING)
        request_refuse(request, STATUS_CONFLICT, err, "this upload is complete; begin another");
    else {
        upload->asked_ns = clock_now_ns();
        return upload;
    }
    return NULL;
}

/* A piece continues the last file, or begins the next. */
static int take_piece(struct request *request, struct error *err) {
    struct upload *upload = find_upload(request, true, err);
    int64_t file = 0, offset = 0;
    if (!upload || request_integer(request, "file", 0, MAX_FILES - 1, &file, err) < 0 ||
        request_integer(request, "offset", 0, MAX_UPLOAD_BYTES, &offset, err) < 0)
        return -1;
    int64_t files = (int64_t)json_array_size(upload->names);
    bool is_new = file == files;
    if (is_new ? offset != 0 : file != files - 1 || offset != upload->file_bytes)
        return request_refuse(request, STATUS_CONFLICT, err,
                              "this piece is out of order; send them one by one");
    size_t size;
    const void *bytes = request_body(request, &size);
    if ((int64_t)size > upload->all_bytes - upload->done_bytes)
        return request_refuse(request, STATUS_TOO_LARGE, err,
                              "the files are longer than was announced; wait until they are whole");
    struct folder_path path = folder_path("%s/" UPLOAD_FILES "/%jd", basename(upload->folder), file);
    AUTO_CLOSE int scratch_fd = open(request->scratch, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (scratch_fd < 0 || folder_write(scratch_fd, path.text, O_APPEND, bytes, size) < 0) {
        error_set(err, "cannot write to %s: %s" FIX_ROOM, request->scratch, strerror(errno));
        upload->is_cancelled = true;
        tidy(request->state);
        return -1;
    }
    if (is_new) {
        AUTO_FREE char *name = must_format("%.*s", MAX_NAME_BYTES, request_text(request, "name") ?: "a file");
        json_array_append_new(upload->names, json_text_or_null(name));
    }
    upload->file_bytes = offset + (int64_t)size;
    upload->done_bytes += (int64_t)size;
    return reply_state(request, upload, err);
}

static int begin_import(struct request *request, struct error *err) {
    struct upload *upload = find_upload(request, true, err);
    if (!upload)
        return -1;
    if (!json_array_size(upload->names) || upload->done_bytes < upload->all_bytes)
        return request_refuse(request, STATUS_CONFLICT, err,
                              "not all of the files have come; send them first");
    upload->limit_ms = LONGEST_IMPORT_MS;
    upload->limit_memory_bytes = MAX_IMPORT_MEMORY_BYTES;
    if (request_integer(request, "limit_ms", 1, LONGEST_IMPORT_MS, &upload->limit_ms, err) < 0 ||
        request_integer(request, "limit_memory_bytes", 1, MAX_IMPORT_MEMORY_BYTES,
                        &upload->limit_memory_bytes, err) < 0 ||
        upload_import(upload, err) < 0)
        return -1;
    return reply_state(request, upload, err);
}

static int tell_state(struct request *request, struct error *err) {
    struct upload *upload = find_upload(request, false, err);
    return upload ? reply_state(request, upload, err) : -1;
}

static int cancel(struct request *request, struct error *err) {
    struct upload *upload = find_upload(request, false, err);
    if (!upload)
        return -1;
    upload->is_cancelled = true;
    int status = reply_state(request, upload, err);
    tidy(request->state);
    return status;
}

static const struct route routes[] = {
    {.path = "/uploads", .answer = begin_upload, .method = "POST"},
    {.path = "/uploads/{upload}", .answer = tell_state},
    {.path = "/uploads/{upload}", .answer = cancel, .method = "DELETE"},
    {.path = "/uploads/{upload}/files/{file}", .answer = take_piece, .method = "PUT"},
    {.path = "/uploads/{upload}/import", .answer = begin_import, .method = "POST"},
    {0},
};

const struct service upload_service = {routes, sizeof(struct uploads), .free_state = free_state};
