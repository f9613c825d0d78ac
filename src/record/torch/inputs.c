#include "record/torch/inputs.h"

#include "base/cleanup.h"

#include <inttypes.h>
#include <math.h>

enum input_key { KEY_DIMS, KEY_TYPES, KEY_STRIDES, KEY_VALUES, KEY_COUNT };
static const char *const keys[KEY_COUNT] = {"Input Dims", "Input type", "Input Strides", "Concrete Inputs"};

/* c10::DeviceType, of c10/core/DeviceType.h. */
static const char *const devices[] = {[0] = "cpu", [1] = "cuda", [6] = "hip", [12] = "xpu", [14] = "meta"};

struct walk {
    FILE *out;
    const uint64_t *at, *end;
    enum input_key key;
    type_namer *name_type;
    void *context;
    int device; /* of the first tensor, or -1 */
};

static const uint64_t *take(struct walk *walk, size_t count) {
    if ((size_t)(walk->end - walk->at) < count)
        return NULL;
    walk->at += count;
    return walk->at - count;
}

static void put_scalar(FILE *out, enum torch_scalar_type type, uint64_t word) {
    double real;
    memcpy(&real, &word, sizeof real);
    if (type == TORCH_SCALAR_BOOL)
        fputs(word ? "True" : "False", out);
    else if (type != TORCH_SCALAR_DOUBLE)
        fprintf(out, "%" PRId64, (int64_t)word);
    else if (fabs(real) < 1e10 && real == (double)(int64_t)real)
        fprintf(out, "%.0f.", real);
    else
        fprintf(out, "%.17g", real);
}

static void put_list(FILE *out, enum torch_scalar_type type, const uint64_t *words, size_t count,
                     const char *separator) {
    fputc('[', out);
    for (size_t i = 0; i < count; i++) {
        fputs(i ? separator : "", out);
        put_scalar(out, type, words[i]);
    }
    fputc(']', out);
}

/* A type's name comes from the job, so all that could break out of a string is left out. */
static void put_name(FILE *out, const char *name) {
    fputc('"', out);
    for (; name && *name; name++)
        if (*name >= ' ' && *name <= '~' && *name != '"' && *name != '\\')
            fputc(*name, out);
    fputc('"', out);
}

static bool put_tensor(struct walk *walk, union torch_input input, bool is_listed) {
    const uint64_t *sizes = take(walk, input.count),
                   *strides = take(walk, input.has_strides ? input.count : 0);
    if (!sizes || !strides)
        return false;
    walk->device = walk->device < 0 ? input.device : walk->device;
    if (walk->key == KEY_DIMS)
        put_list(walk->out, TORCH_SCALAR_INT, sizes, input.count, ",");
    else if (walk->key == KEY_STRIDES)
        put_list(walk->out, TORCH_SCALAR_INT, strides, input.has_strides ? input.count : 0, ",");
    else if (!is_listed)
        put_name(walk->out, walk->key == KEY_TYPES ? walk->name_type(walk->context, input.type) : NULL);
    return true;
}

static bool put_tensors(struct walk *walk, size_t count) {
    bool lists = walk->key == KEY_DIMS || walk->key == KEY_STRIDES;
    fputs(lists ? "[" : walk->key == KEY_TYPES ? "\"TensorList\"" : "\"\"", walk->out);
    for (size_t i = 0; i < count; i++) {
        const uint64_t *word = take(walk, 1);
        union torch_input input = {word ? *word : 0};
        fputs(lists && i ? "," : "", walk->out);
        if (!word || input.kind > TORCH_INPUT_TENSOR)
            return false;
        if (input.kind == TORCH_INPUT_OTHER)
            fputs(lists ? "[]" : "", walk->out);
        else if (!put_tensor(walk, input, true))
            return false;
    }
    fputs(lists ? "]" : "", walk->out);
    return true;
}

static bool put_other(struct walk *walk, union torch_input input) {
    static const char *const types[] = {
        [TORCH_INPUT_SCALAR] = "Scalar", [TORCH_INPUT_SCALAR_LIST] = "ScalarList"};
    const uint64_t *numbers = take(walk, input.count);
    if (!numbers || input.kind >= COUNT_OF(types))
        return false;
    if (input.kind == TORCH_INPUT_OTHER && input.type && walk->device < 0)
        walk->device = input.device;
    if (walk->key == KEY_TYPES) {
        put_name(walk->out, types[input.kind]);
    } else if (walk->key == KEY_VALUES) {
        fputc('"', walk->out);
        if (input.kind == TORCH_INPUT_SCALAR_LIST)
            put_list(walk->out, input.type, numbers, input.count, ", ");
        else if (input.count)
            put_scalar(walk->out, input.type, *numbers);
        fputc('"', walk->out);
    } else {
        fputs("[]", walk->out);
    }
    return true;
}

static bool put_key(struct walk *walk) {
    fprintf(walk->out, "%c\"%s\":[", walk->key ? ',' : '{', keys[walk->key]);
    for (const uint64_t *first = walk->at; walk->at < walk->end;) {
        fputs(walk->at == first ? "" : ",", walk->out);
        union torch_input input = {*walk->at++};
        if (!(input.kind == TORCH_INPUT_TENSOR        ? put_tensor(walk, input, false)
              : input.kind == TORCH_INPUT_TENSOR_LIST ? put_tensors(walk, input.count)
                                                      : put_other(walk, input)))
            return false;
    }
    fputc(']', walk->out);
    return true;
}

char *inputs_format(const uint64_t *words, size_t count, type_namer *namer, void *context) {
    char *text = NULL;
    size_t size;
    struct walk walk = {open_memstream(&text, &size), words, words + count, 0, namer, context, -1};
    bool is_whole = true;
    for (; is_whole && walk.key < KEY_COUNT; walk.key++) {
        walk.at = words;
        is_whole = put_key(&walk);
    }
    if (walk.device >= 0) {
        bool is_named = (size_t)walk.device < COUNT_OF(devices) && devices[walk.device];
        fprintf(walk.out, ",\"Input device\":\"%s\"", is_named ? devices[walk.device] : "other");
    }
    fputc('}', walk.out);
    fclose(walk.out);
    if (is_whole)
        return text;
    free(text);
    return NULL;
}

uint32_t inputs_type_name(struct probe_rows *rows, uint32_t type) {
    return type < TORCH_TYPES ? probe_rows_name(rows, rows->session->torch.type_names[type]) : 0;
}

static const char *name_type(void *context, uint32_t type) {
    struct probe_rows *rows = context;
    return spool_name_text(rows->target->stream, inputs_type_name(rows, type));
}

uint32_t inputs_store(struct known_inputs *known, struct probe_rows *rows, uint64_t hash,
                      const uint64_t *words, size_t count) {
    struct known_input *entries = known->entries[hash % TORCH_SENT_INPUTS];
    if (entries[0].hash == hash)
        return entries[0].args;
    struct known_input entry = entries[1];
    if (entry.hash != hash) {
        AUTO_FREE char *json = count ? inputs_format(words, count, name_type, rows) : NULL;
        if (!json)
            return 0;
        entry = (struct known_input){hash, spool_add_args(rows->target->stream, json, strlen(json))};
    }
    entries[1] = entries[0];
    entries[0] = entry;
    return entry.args;
}
