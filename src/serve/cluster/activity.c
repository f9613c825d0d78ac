/* How busy each process's GPUs were over time. */

#include "serve/cluster/routes.h"
#include "store/zoom/zoom.h"

#include <sys/param.h>

#define USUAL_COLUMNS 240
#define MAX_COLUMNS 2048
#define MAX_TIME_NS (INT64_C(1) << 62)

static void write_row(FILE *out, const int64_t *busy_ns, int64_t columns) {
    for (int64_t column = 0; column < columns; column++)
        fprintf(out, "%c%jd", column ? ',' : '[', (intmax_t)busy_ns[column]);
    fputc(']', out);
}

int activity_answer(struct request *request, struct zoom *zoom, struct error *err) {
    int64_t from_ns = 0, to_ns = request->axis->duration_ns, columns = USUAL_COLUMNS;
    if (request_integer(request, "from", 0, MAX_TIME_NS, &from_ns, err) < 0 ||
        request_integer(request, "to", from_ns + 1, MAX_TIME_NS, &to_ns, err) < 0 ||
        request_integer(request, "columns", 1, MAX_COLUMNS, &columns, err) < 0)
        return -1;
    int64_t column_ns = (MAX(MIN(to_ns, MAX_TIME_NS), from_ns + 1) - from_ns + columns - 1) / columns;
    AUTO_FREE int64_t *busy_ns = must_calloc(columns, sizeof *busy_ns);
    const struct manifest *manifest = profile_manifest(request->profile);
    FILE *out = reply_stream(request, TYPE_JSON);
    fprintf(out, "{\"from_ns\":%jd,\"column_ns\":%jd,\"busy_ns\":[", (intmax_t)from_ns, (intmax_t)column_ns);
    for (size_t process = 0; process < manifest->processes.count; process++) {
        fputs(process ? "," : "", out);
        if (!manifest->processes.items[process].tables[TABLE_GPU_EVENTS].rows) {
            fputs("null", out);
            continue;
        }
        if (request_is_cancelled(request))
            return request_refuse(request, STATUS_BAD_REQUEST, err, "the client has gone; ask again");
        if (zoom_gpu_busy(zoom, process, from_ns - request->axis->shifts_ns[process], column_ns, columns,
                          busy_ns, err) < 0)
            return -1;
        write_row(out, busy_ns, columns);
    }
    fputs("]}", out);
    return 0;
}
