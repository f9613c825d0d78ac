#include "import/chrome/header.h"

#include <stdlib.h>
#include <string.h>

#define MAX_DEVICES 4096
#define AT(member) offsetof(struct device_info, member)

static const struct {
    const char *key;
    size_t offset;
} device_numbers[] = {
    {"totalGlobalMem", AT(memory_total_bytes)},
    {"computeMajor", AT(compute_major)},
    {"computeMinor", AT(compute_minor)},
    {"numSms", AT(sm_count)},
    {"warpSize", AT(warp_size)},
    {"maxThreadsPerMultiprocessor", AT(threads_per_sm)},
    {"regsPerMultiprocessor", AT(registers_per_sm)},
    {"sharedMemPerMultiprocessor", AT(shared_bytes_per_sm)},
    {"maxSharedMemoryPerMultiProcessor", AT(shared_bytes_per_sm)}, /* on AMD */
};

static void keep(struct header *header, enum header_field field, struct json_text value) {
    if (json_text_kind(value) <= JSON_KIND_NULL)
        return;
    header->fields[field].size = 0;
    json_buffer_add_compact(&header->fields[field], value);
}

void header_read_member(struct header *header, struct json_text key, struct json_reader *reader) {
    if (json_text_is(key, "distributedInfo")) {
        struct json_text info = json_reader_take(reader);
        keep(header, HEADER_RANK, json_text_member(info, "rank"));
        keep(header, HEADER_WORLD_SIZE, json_text_member(info, "world_size"));
    } else if (json_text_is(key, "baseTimeNanoseconds")) {
        keep(header, HEADER_BASE_TIME, json_reader_take(reader));
    } else if (json_text_is(key, "host_name")) {
        keep(header, HEADER_HOST, json_reader_take(reader));
    } else if (json_text_is(key, "deviceProperties")) {
        keep(header, HEADER_DEVICES, json_reader_take(reader));
    } else if (json_reader_kind(reader) == JSON_KIND_STRING) {
        /* A path such as "traceName" shows how the events' paths are written. */
        json_reader_take_with_paths(reader);
    }
}

bool header_differs(const struct header *left, const struct header *right) {
    for (enum header_field field = 0; field < HEADER_DEVICES; field++)
        if (left->fields[field].size && right->fields[field].size &&
            strcmp(left->fields[field].bytes, right->fields[field].bytes) != 0)
            return true;
    return false;
}

void header_merge(struct header *into, struct header *from) {
    for (enum header_field field = 0; field < HEADER_COUNT; field++)
        if (!into->fields[field].size && from->fields[field].size)
            json_buffer_add(&into->fields[field], from->fields[field].bytes, from->fields[field].size);
    header_free(from);
}

static struct json_text text_of(const struct header *header, enum header_field field) {
    return (struct json_text){header->fields[field].bytes, header->fields[field].size};
}

static void read_count(struct json_text text, int64_t *count_ret) {
    int64_t count;
    if (json_text_int64(text, &count) && count >= 0)
        *count_ret = count;
}

static void read_string(struct json_text text, char **string) {
    if (json_text_kind(text) != JSON_KIND_STRING || text.size == 2)
        return;
    struct json_buffer decoded = {0};
    json_text_decode(text, &decoded);
    free(*string);
    *string = decoded.bytes;
}

static void add_device(struct sink *sink, struct json_text properties, int64_t id) {
    read_count(json_text_member(properties, "id"), &id);
    if (json_text_kind(properties) != JSON_KIND_OBJECT || id > UINT32_MAX)
        return;
    struct device_info *device = sink_device(sink, id);
    read_string(json_text_member(properties, "name"), &device->name);
    for (size_t i = 0; i < COUNT_OF(device_numbers); i++)
        read_count(json_text_member(properties, device_numbers[i].key),
                   (int64_t *)((char *)device + device_numbers[i].offset));
}

void header_apply(const struct header *header, struct sink *sink) {
    int64_t place = 0;
    for (JSON_EACH(element, text_of(header, HEADER_DEVICES)))
        if (place < MAX_DEVICES)
            add_device(sink, element.value, place++);
    struct process_info *process = sink_process(sink);
    read_count(text_of(header, HEADER_RANK), &process->rank);
    read_count(text_of(header, HEADER_WORLD_SIZE), &process->world_size);
    read_count(text_of(header, HEADER_BASE_TIME), &process->clock_offset_ns);
    read_string(text_of(header, HEADER_HOST), &process->host);
}

void header_free(struct header *header) {
    for (enum header_field field = 0; field < HEADER_COUNT; field++)
        free(header->fields[field].bytes);
    *header = (struct header){0};
}
