/* Field numbers are those of pprof's profile.proto. Repeated fields may interleave, so each string, function
 * and location is written when it is first used. */

#include "export/protobuf.h"
#include "export/stacks.h"

#include <stdlib.h>
#include <string.h>

enum { SAMPLE_TYPE = 1, SAMPLE = 2, MAPPING = 3, LOCATION = 4, FUNCTION = 5, STRING = 6, DEFAULT_TYPE = 14 };
enum { SAMPLE_LOCATIONS = 1, SAMPLE_VALUES = 2, SAMPLE_LABEL = 3 };
enum { LOCATION_ID = 1, LOCATION_MAPPING = 2, LOCATION_LINE = 4 };
enum { FUNCTION_ID = 1, FUNCTION_NAME = 2, FUNCTION_FILE = 4 };
enum { MAPPING_ID = 1, MAPPING_HAS_FUNCTIONS = 7, MAPPING_HAS_FILES = 8, MAPPING_HAS_LINES = 9 };

/* A kind has two values in each sample. */
static const char *const value_names[STACK_KINDS][2] = {
    [FLAME_GPU] = {"gpu_events", "gpu_time"},
    [FLAME_HOST] = {"host_calls", "host_time"},
    [FLAME_PYTHON] = {"python_samples", "python_time"},
    [FLAME_CPU] = {"cpu_samples", "cpu_time"},
    [FLAME_OFF_CPU] = {"off_cpu_waits", "off_cpu_time"},
    [FLAME_MEMORY] = {"peak_blocks", "peak_memory"},
};

struct exporter {
    FILE *out;
    struct protobuf tables, sample, labels;
    struct intern_table strings, functions, locations;
    size_t kinds, kind_index;
};

/* A value type, a line and a label each have this shape. */
static void add_pair(struct protobuf *message, uint32_t field, uint64_t first, uint64_t second) {
    size_t mark = protobuf_begin(message, field);
    protobuf_number(message, 1, first);
    protobuf_number(message, 2, second);
    protobuf_end(message, mark);
}

static uint32_t find_string(struct exporter *exporter, const char *text) {
    bool is_new;
    uint32_t id = intern_add(&exporter->strings, text, strlen(text), &is_new);
    if (is_new)
        protobuf_text(&exporter->tables, STRING, text);
    return id - 1;
}

static uint32_t find_function(struct exporter *exporter, const struct code_line *frame) {
    uint32_t name = find_string(exporter, frame->function);
    uint32_t key[] = {name, find_string(exporter, frame->file ?: "")};
    bool is_new;
    uint32_t id = intern_add(&exporter->functions, key, sizeof key, &is_new);
    if (is_new) {
        size_t mark = protobuf_begin(&exporter->tables, FUNCTION);
        protobuf_number(&exporter->tables, FUNCTION_ID, id);
        protobuf_number(&exporter->tables, FUNCTION_NAME, key[0]);
        protobuf_number(&exporter->tables, FUNCTION_FILE, key[1]);
        protobuf_end(&exporter->tables, mark);
    }
    return id;
}

static uint32_t find_location(struct exporter *exporter, const struct code_line *frame) {
    uint32_t key[] = {find_function(exporter, frame), frame->line > 0 ? frame->line : 0};
    bool is_new;
    uint32_t id = intern_add(&exporter->locations, key, sizeof key, &is_new);
    if (is_new) {
        size_t mark = protobuf_begin(&exporter->tables, LOCATION);
        protobuf_number(&exporter->tables, LOCATION_ID, id);
        protobuf_number(&exporter->tables, LOCATION_MAPPING, 1);
        add_pair(&exporter->tables, LOCATION_LINE, key[0], key[1]);
        protobuf_end(&exporter->tables, mark);
    }
    return id;
}

static void write_sample(void *context, const struct flame_stack *stack) {
    struct exporter *exporter = context;
    struct protobuf *message = &exporter->sample;
    size_t sample = protobuf_begin(message, SAMPLE), list = protobuf_begin(message, SAMPLE_LOCATIONS);
    for (size_t i = stack->depth; i-- > 0;)
        protobuf_packed(message, find_location(exporter, &stack->frames[i]));
    protobuf_end(message, list);
    list = protobuf_begin(message, SAMPLE_VALUES);
    for (size_t i = 0; i < exporter->kinds; i++) {
        protobuf_packed(message, i == exporter->kind_index ? stack->count : 0);
        protobuf_packed(message, i == exporter->kind_index ? stack->total_ns : 0);
    }
    protobuf_end(message, list);
    protobuf_append(message, exporter->labels.bytes, exporter->labels.size);
    protobuf_end(message, sample);
    protobuf_flush(&exporter->tables, exporter->out);
    protobuf_flush(message, exporter->out);
}

static void add_string_pair(struct exporter *exporter, struct protobuf *message, uint32_t field,
                            const char *first, const char *second) {
    uint32_t first_id = find_string(exporter, first);
    add_pair(message, field, first_id, find_string(exporter, second));
}

/* As a text, because pprof takes the number 0 for none. */
static void add_label(struct exporter *exporter, const char *key, int64_t number) {
    char text[24];
    snprintf(text, sizeof text, "%jd", (intmax_t)number);
    if (number != UNKNOWN_NUMBER)
        add_string_pair(exporter, &exporter->labels, SAMPLE_LABEL, key, text);
}

static int write_kind(struct exporter *exporter, const struct export_job *job, enum flame_kind kind,
                      struct error *err) {
    add_string_pair(exporter, &exporter->tables, SAMPLE_TYPE, value_names[kind][0], "count");
    add_string_pair(exporter, &exporter->tables, SAMPLE_TYPE, value_names[kind][1],
                    kind == FLAME_MEMORY ? "bytes" : "nanoseconds");
    for (EACH_PROCESS(process, job)) {
        exporter->labels.size = 0;
        add_label(exporter, "process", (int64_t)process);
        add_label(exporter, "rank", export_process(job, process)->rank);
        if (flame_scan(job->profile, process, kind, write_sample, exporter, err) < 0)
            return -1;
    }
    return 0;
}

/* The one mapping says that all is symbolised, so that pprof looks for no program. */
static void write_ending(struct exporter *exporter, enum flame_kind shown) {
    protobuf_number(&exporter->tables, DEFAULT_TYPE, find_string(exporter, value_names[shown][1]));
    size_t mark = protobuf_begin(&exporter->tables, MAPPING);
    protobuf_number(&exporter->tables, MAPPING_ID, 1);
    for (uint32_t field = MAPPING_HAS_FUNCTIONS; field <= MAPPING_HAS_LINES; field++)
        protobuf_number(&exporter->tables, field, true);
    protobuf_end(&exporter->tables, mark);
    protobuf_flush(&exporter->tables, exporter->out);
}

int export_pprof(const struct export_job *job, FILE *out, struct error *err) {
    enum flame_kind shown, kinds[STACK_KINDS];
    if (stacks_choose(job, &shown, err) < 0)
        return -1;
    struct exporter exporter = {.out = out};
    for (enum flame_kind kind = 0; kind < STACK_KINDS; kind++) {
        int wanted = job->chooses_stacks ? kind == shown : stacks_exist(job, kind, err);
        if (wanted < 0)
            return -1;
        if (wanted)
            kinds[exporter.kinds++] = kind;
    }
    find_string(&exporter, "");
    int status = 0;
    for (; status == 0 && exporter.kind_index < exporter.kinds; exporter.kind_index++)
        status = write_kind(&exporter, job, kinds[exporter.kind_index], err);
    write_ending(&exporter, shown);
    free(exporter.tables.bytes);
    free(exporter.sample.bytes);
    free(exporter.labels.bytes);
    intern_free(&exporter.strings);
    intern_free(&exporter.functions);
    intern_free(&exporter.locations);
    return status;
}
