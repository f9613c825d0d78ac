#pragma once

/* Where a capture's rows go while it runs: append-only files, so that memory stays flat and a capture
 * that is cut short still opens. spool_finish turns them into the profile. */

#include "base/error.h"
#include "base/secrets.h"
#include "store/profile.h"
#include "store/rows.h"

#define MAX_NAME_BYTES 65536

struct spool;
struct spool_stream;

/* Refuses a `profile_path` that holds anything; an empty folder will do. */
struct spool *spool_create(const char *profile_path, struct error *err);
/* The same with no disk space set aside, for rows that can be read again. */
struct spool *spool_create_import(const char *profile_path, struct error *err);
/* Saves what is known so far, atomically, for a capture that never finishes. */
int spool_save_manifest(struct spool *spool, const struct manifest *manifest, struct error *err);

/* The stream of manifest->processes.items[process_index]. Any thread may open one, and the spool owns
 * it. Calls on one stream must not overlap. */
struct spool_stream *spool_open_stream(struct spool *spool, size_t process_index, struct error *err);

/* Gets a text as a `struct name_row`, before any row that refers to it. The row holds during the call. */
typedef void row_taker(void *context, enum table_id table, const void *row);
/* A stream in no spool, for rows that stay in memory: flushing hands them to `take`, and never fails. */
struct spool_stream *spool_open_tap(row_taker *take, void *context);
void spool_free_tap(struct spool_stream *stream);

/* From now on, names are stored without these, which must outlive the last that is interned. */
void spool_hide_secrets(struct spool_stream *stream, const struct secrets *secrets);

/* The text may hold any bytes. A mangled C++ name is stored demangled. */
uint32_t spool_intern(struct spool_stream *stream, const char *text);
/* For text that is no symbol, such as the name of a Python function, a file or a thread. */
uint32_t spool_intern_plain(struct spool_stream *stream, const char *text);
/* As spool_intern_plain, for text that need not end in a NUL. */
uint32_t spool_intern_bytes(struct spool_stream *stream, const char *text, size_t size);
/* It holds until the next name is interned. */
const char *spool_name_text(const struct spool_stream *stream, uint32_t name);
/* An event's arguments, as the text of a JSON object. */
uint32_t spool_add_args(struct spool_stream *stream, const char *json, size_t size);
/* Gives the next id of a table of texts, even to a text that it has. A stream gets all its texts so, or none.
 */
uint32_t spool_append_text(struct spool_stream *stream, enum table_id table, const char *text);
/* Rows may come in any order of time. After a failed write they are ignored, and spool_flush says so. */
void spool_add_gpu_event(struct spool_stream *stream, const struct gpu_event_row *row);
void spool_add_api_call(struct spool_stream *stream, const struct api_call_row *row);
void spool_add_python_stack(struct spool_stream *stream, const struct python_stack_row *row);
void spool_add_python_sample(struct spool_stream *stream, const struct python_sample_row *row);
void spool_add_thread(struct spool_stream *stream, const struct thread_row *row);
/* A row of any recorded table but those of texts. Its times are the caller's to check. */
void spool_add_row(struct spool_stream *stream, enum table_id table, const void *row);
/* Hands buffered rows to the kernel. Fails if any write has failed, as on a full disk. */
int spool_flush(struct spool_stream *stream, struct error *err);
/* It may change the row. */
typedef bool row_filter(void *context, void *row);
/* Removes the rows of a table that `keep` refuses; they do not count as dropped. Only spool_finish may read
 * the table afterwards. */
int spool_filter(struct spool_stream *stream, enum table_id table, row_filter *keep, void *context,
                 struct error *err);
/* Flushes, and releases what the stream holds, once its process is done. Only spool_flush may follow.
 * spool_finish still stores its rows, and tells of a failed write. NULL is ignored. */
void spool_close_stream(struct spool_stream *stream);

/* As spool_close_stream and spool_flush, for rows that may have come in no order at all. Every process's
 * stream must have been closed so before spool_sort_by_rank and spool_read_back. */
int spool_close_import(struct spool_stream *stream, struct error *err);
/* Puts the processes that have a rank first, in its order; and the others of one file by pid. */
int spool_sort_by_rank(struct spool *spool, struct manifest *manifest, struct error *err);
/* Writes the profile, renames it into place, and frees the spool. It sets each source's `events` to the
 * rows that are stored, and adds rows lost to a failed write to its `dropped`. If it fails, what was
 * spooled stays on disk, and profile_open(profile_path) still reads it. */
int spool_finish(struct spool *spool, struct manifest *manifest, struct error *err);
/* Frees the spool and opens its rows where they lie, which is quicker than writing a profile to read it once.
 * The profile takes the manifest's contents. The folder is the caller's to remove. */
struct profile *spool_read_back(struct spool *spool, struct manifest *manifest);
/* Removes the spool and frees it, when nothing was recorded. */
void spool_discard(struct spool *spool);
