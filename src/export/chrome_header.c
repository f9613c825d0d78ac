#include "export/chrome_header.h"

#include "store/json.h"

static void set_known(json_t *object, const char *key, int64_t number) {
    if (number > 0)
        json_object_set_new(object, key, json_integer(number));
}

static json_t *device_properties(const struct process_info *process) {
    json_t *cards = json_array();
    LIST_EACH (device, &process->devices) {
        json_t *card =
            json_pack("{sIso}", "id", (json_int_t)device->id, "name", json_text_or_null(device->name ?: ""));
        set_known(card, "totalGlobalMem", device->memory_total_bytes);
        set_known(card, "computeMajor", device->compute_major);
        if (device->compute_major)
            json_object_set_new(card, "computeMinor", json_integer(device->compute_minor));
        set_known(card, "maxThreadsPerMultiprocessor", device->threads_per_sm);
        set_known(card, "regsPerMultiprocessor", device->registers_per_sm);
        set_known(card, "warpSize", device->warp_size);
        set_known(card, "sharedMemPerMultiprocessor", device->shared_bytes_per_sm);
        set_known(card, "numSms", device->sm_count);
        json_array_append_new(cards, card);
    }
    return cards;
}

static void describe_process(json_t *header, const struct process_info *process) {
    json_object_set_new(header, "deviceProperties", device_properties(process));
    if (process->host)
        json_object_set_new(header, "host_name", json_text_or_null(process->host));
    if (process->rank == UNKNOWN_NUMBER)
        return;
    json_t *distributed = json_pack("{sI}", "rank", (json_int_t)process->rank);
    set_known(distributed, "world_size", process->world_size);
    json_object_set_new(header, "distributedInfo", distributed);
}

void chrome_write_header(const struct export_job *job, struct export_clock clock, FILE *out) {
    json_auto_t *header = json_pack("{siss}", "schemaVersion", 1, "displayTimeUnit", "ns");
    if (clock.base_ns)
        json_object_set_new(header, "baseTimeNanoseconds", json_integer(clock.base_ns));
    if (job->range.count == 1)
        describe_process(header, export_process(job, job->range.first));
    json_dumpf(header, out, JSON_EMBED | JSON_ENSURE_ASCII);
    fputs(",\n", out);
}
