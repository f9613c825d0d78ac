#include "serve/upload.h"

#include "base/units.h"
#include "serve/child.h"
#include "serve/router.h"
#include "store/folder.h"

#include <fcntl.h>
#include <string.h>
#include <sys/statvfs.h>

#define MAX_UPLOAD_BYTES (INT64_C(64) << 30)
#define MAX_FILES 4096
#define MAX_NAME_BYTES 255
#define MAX_PROFILES 32
#define FIX_LARGE "; name the files to `gputap view` instead"

enum upload_state { UPLOAD_NONE, UPLOAD_RECEIVING, UPLOAD_IMPORTING, UPLOAD_OPEN, UPLOAD_FAILED };

/* There is one at a time, which bounds the disk and memory that they take. */
struct upload {
    enum upload_state state;
    int64_t id;
    int scratch_fd;
    int64_t received_bytes, all_bytes, file_bytes;
    json_t *names;
    struct child child;
    const struct entry *entry;
    struct error failure;
};

static struct folder_path path_in(const struct upload *upload, const char *name) {
    return folder_path("upload-%jd%s", upload->id, name);
}

static void discard(void *state) {
    struct upload *upload = state;
    if (upload->state == UPLOAD_NONE)
        return;
    if (upload->state == UPLOAD_IMPORTING)
        child_close(&upload->child);
    if (upload->state != UPLOAD_OPEN)
        folder_remove(upload->scratch_fd, path_in(upload, "").text);
    close(upload->scratch_fd);
    json_decref(upload->names);
    *upload = (struct upload){.id = upload->id};
}

static void finish_import(struct upload *upload, struct library *library) {
    AUTO_FREE char *path = must_format("%s/%s", library->scratch, path_in(upload, "/" UPLOAD_PROFILE).text);
    if (child_outcome(&upload->child, &upload->failure) == 0)
        upload->entry = library_add(library, profile_open(path, &upload->failure), &upload->failure);
    child_close(&upload->child);
    upload->state = upload->entry ? UPLOAD_OPEN : UPLOAD_FAILED;
    folder_remove(upload->scratch_fd, path_in(upload, upload->entry ? "/" UPLOAD_FILES : "").text);
}

static int reply_state(struct request *request, struct upload *upload, struct error *err) {
    static const char *const states[] = {"cancelled", "receiving", "reading", "open", "failed"};
    if (upload->state == UPLOAD_IMPORTING && child_has_ended(&upload->child))
        finish_import(upload, request->exchange->library);
    struct import_progress progress = {IMPORT_READING, upload->received_bytes, upload->all_bytes};
    if (upload->state == UPLOAD_IMPORTING &&
        pread(upload->child.output_fd, &progress, sizeof progress, 0) <= 0)
        progress.done_bytes = 0;
    return reply_json(
        request,
        json_pack("{sI ss sI sI si ss? so}", "id", upload->id, "state",
                  progress.stage == IMPORT_SAVING ? "analysing" : states[upload->state], "done_bytes",
                  progress.done_bytes, "all_bytes", upload->all_bytes, "piece_bytes", MAX_BODY_BYTES,
                  "profile", upload->entry ? upload->entry->id : NULL, "error",
                  json_text_or_null(upload->state == UPLOAD_FAILED ? upload->failure.message : NULL)),
        err);
}

static int check_room(struct request *request, int64_t bytes, struct error *err) {
    struct statvfs disk;
    if (bytes > MAX_UPLOAD_BYTES)
        return request_refuse(request, STATUS_TOO_LARGE, err,
                              "the files hold %s, and the page takes %s" FIX_LARGE, units_bytes(bytes).text,
                              units_bytes(MAX_UPLOAD_BYTES).text);
    if (statvfs(request->scratch, &disk) == 0 && (uint64_t)bytes / disk.f_frsize >= disk.f_bavail)
        return request_refuse(request, STATUS_TOO_LARGE, err,
                              "%s has no room for %s; run `gputap view` with TMPDIR set to a folder that has",
                              request->scratch, units_bytes(bytes).text);
    if (library_at(request->exchange->library, MAX_PROFILES - 1))
        return request_refuse(request, STATUS_CONFLICT, err,
                              "%d profiles are open, which is the limit; run another `gputap view`",
                              MAX_PROFILES);
    return 0;
}

static int begin_upload(struct request *request, struct error *err) {
    struct upload *upload = request->state;
    int64_t bytes = 0;
    if (request_require(request, "bytes", err) < 0 ||
        request_integer(request, "bytes", 0, INT64_MAX, &bytes, err) < 0 ||
        check_room(request, bytes, err) < 0)
        return -1;
    discard(upload);
    int fd = open(request->scratch, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return error_from_errno(err, "cannot open %s", request->scratch);
    *upload =
        (struct upload){UPLOAD_RECEIVING, upload->id + 1, fd, .all_bytes = bytes, .names = json_array()};
    return reply_state(request, upload, err);
}

static struct upload *find_upload(struct request *request, bool must_receive, struct error *err) {
    struct upload *upload = request->state;
    int64_t id = 0;
    if (request_integer(request, "upload", 0, INT64_MAX, &id, err) < 0)
        return NULL;
    if (id != upload->id || upload->state == UPLOAD_NONE)
        request_refuse(request, STATUS_NOT_FOUND, err,
                       "this upload was cancelled, or a newer one took its place; send the files again");
    else if (must_receive && upload->state != UPLOAD_RECEIVING)
        request_refuse(request, STATUS_CONFLICT, err, "this upload is complete; begin another");
    else
        return upload;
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
    if ((int64_t)size > upload->all_bytes - upload->received_bytes)
        return request_refuse(request, STATUS_TOO_LARGE, err,
                              "the files are longer than was announced; wait until they are whole");
    struct folder_path path = folder_path("%s/%jd", path_in(upload, "/" UPLOAD_FILES).text, file);
    if (folder_write(upload->scratch_fd, path.text, O_APPEND, bytes, size) < 0) {
        error_set(err, "cannot write to %s: %s; run `gputap view` with TMPDIR set to a folder with more room",
                  request->scratch, strerror(errno));
        discard(upload);
        return -1;
    }
    if (is_new) {
        AUTO_FREE char *name = must_format("%.*s", MAX_NAME_BYTES, request_text(request, "name") ?: "a file");
        json_array_append_new(upload->names, json_text_or_null(name));
    }
    upload->file_bytes = offset + (int64_t)size;
    upload->received_bytes += (int64_t)size;
    return reply_state(request, upload, err);
}

static int begin_import(struct request *request, struct error *err) {
    struct upload *upload = find_upload(request, true, err);
    if (!upload)
        return -1;
    if (!json_array_size(upload->names) || upload->received_bytes < upload->all_bytes)
        return request_refuse(request, STATUS_CONFLICT, err,
                              "not all of the files have come; send them first");
    AUTO_FREE char *folder = must_format("%s/%s", request->scratch, path_in(upload, "").text);
    AUTO_FREE char *names = json_dumps(upload->names, JSON_COMPACT);
    if (child_start(&upload->child, (const char *[]){IMPORT_TASK, folder, NULL}, names, strlen(names), err) <
        0)
        return -1;
    upload->state = UPLOAD_IMPORTING;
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
    discard(upload);
    return reply_state(request, upload, err);
}

static const struct route routes[] = {
    {.path = "/uploads", .answer = begin_upload, .method = "POST"},
    {.path = "/uploads/{upload}", .answer = tell_state},
    {.path = "/uploads/{upload}", .answer = cancel, .method = "DELETE"},
    {.path = "/uploads/{upload}/files/{file}", .answer = take_piece, .method = "PUT"},
    {.path = "/uploads/{upload}/import", .answer = begin_import, .method = "POST"},
    {0},
};

const struct service upload_service = {routes, sizeof(struct upload), .free_state = discard};
