/* The layouts are those of the Linux Standard Base, "Exception Frames". */

#include "observe/cpu/eh_frame.h"

#include "base/cleanup.h"

#include <dwarf.h>

#define MAX_ENTRY_BYTES (1 << 20)
#define MAX_INDEX_ENTRIES (1 << 20)
#define TABLE_ENCODING (DW_EH_PE_datarel | DW_EH_PE_sdata4)
#define RETURN_ADDRESS_COLUMN 16

/* `address` is that of the pointer itself. */
static uint64_t take_pointer(struct bytes *bytes, uint8_t encoding, uint64_t address) {
    static const uint8_t sizes[] = {
        [DW_EH_PE_absptr] = 8, [DW_EH_PE_udata2] = 2, [DW_EH_PE_udata4] = 4, [DW_EH_PE_udata8] = 8, [7] = 0};
    uint8_t size = sizes[encoding & 7];
    bool is_signed = encoding & DW_EH_PE_signed;
    uint64_t value = !size       ? bytes_leb(bytes, is_signed)
                     : is_signed ? bytes_signed(bytes, size)
                                 : bytes_unsigned(bytes, size);
    return (encoding & 0x70) == DW_EH_PE_pcrel ? value + address : value;
}

/* Copies the record that starts there, without its length. */
static struct bytes copy_record(const struct eh_frame *frames, uint64_t address, uint8_t **copy) {
    uint32_t length;
    if (!frames->read(frames->context, address, &length, sizeof length) || !length ||
        length > MAX_ENTRY_BYTES)
        return (struct bytes){.failed = true};
    *copy = must_resize(NULL, length, 1);
    return (struct bytes){*copy, *copy + length,
                          !frames->read(frames->context, address + sizeof length, *copy, length)};
}

struct augmentation {
    uint8_t pointer_encoding;
    bool has_data;
};

static bool read_common_part(const struct eh_frame *frames, uint64_t address, struct eh_entry *entry,
                             struct augmentation *augmentation) {
    struct bytes bytes = copy_record(frames, address, &entry->common_copy);
    uint64_t id = bytes_unsigned(&bytes, 4), version = bytes_unsigned(&bytes, 1);
    const char *letters = (const char *)bytes.at;
    while (bytes_unsigned(&bytes, 1))
        ;
    entry->code_factor = bytes_leb(&bytes, false);
    entry->data_factor = bytes_leb(&bytes, true);
    if (bytes_leb(&bytes, false) != RETURN_ADDRESS_COLUMN || bytes.failed || id || version > 3)
        return false;
    augmentation->has_data = *letters == 'z';
    struct bytes data = bytes_take(&bytes, augmentation->has_data ? bytes_leb(&bytes, false) : 0);
    for (const char *letter = letters + augmentation->has_data; *letter; letter++) {
        if (*letter == 'R')
            augmentation->pointer_encoding = bytes_unsigned(&data, 1);
        else if (*letter == 'P')
            take_pointer(&data, bytes_unsigned(&data, 1), 0);
        else if (*letter == 'L')
            bytes_take(&data, 1);
        else if (*letter == 'S')
            entry->is_signal_frame = true;
        else
            return false;
    }
    entry->common_program = bytes;
    return !data.failed;
}

static bool read_entry(const struct eh_frame *frames, uint64_t address, struct eh_entry *entry) {
    struct bytes bytes = copy_record(frames, address, &entry->copy);
    uint64_t distance = bytes_unsigned(&bytes, 4);
    struct augmentation augmentation = {0};
    if (!distance || !read_common_part(frames, address + 4 - distance, entry, &augmentation))
        return false;
    entry->start = take_pointer(&bytes, augmentation.pointer_encoding, address + 8);
    entry->end = entry->start + take_pointer(&bytes, augmentation.pointer_encoding & 0x0f, 0);
    if (augmentation.has_data)
        bytes_take(&bytes, bytes_leb(&bytes, false));
    entry->program = bytes;
    return !bytes.failed;
}

static int compare_functions(const void *left, const void *right) {
    const struct eh_index_entry *a = left, *b = right;
    return (a->function > b->function) - (a->function < b->function);
}

static void index_section(struct eh_frame *frames) {
    uint32_t length;
    for (uint64_t offset = 0, count = 0; offset < frames->section_size && count < MAX_INDEX_ENTRIES;
         offset += sizeof length + length, count++) {
        uint64_t address = frames->section + offset;
        if (!frames->read(frames->context, address, &length, sizeof length) || !length)
            break;
        AUTO(eh_entry_free) struct eh_entry entry = {0};
        if (read_entry(frames, address, &entry) && entry.end > entry.start)
            *LIST_APPEND(&frames->index) = (struct eh_index_entry){entry.start, address};
    }
    if (frames->index.count)
        qsort(frames->index.items, frames->index.count, sizeof *frames->index.items, compare_functions);
}

static void find_table(struct eh_frame *frames) {
    struct {
        uint8_t version, section_encoding, count_encoding, table_encoding;
        uint32_t section, count;
    } header;
    frames->is_indexed = true;
    if (frames->header && frames->read(frames->context, frames->header, &header, sizeof header) &&
        header.version == 1 && (header.section_encoding & 7) == DW_EH_PE_udata4 &&
        header.count_encoding == DW_EH_PE_udata4 && header.table_encoding == TABLE_ENCODING) {
        frames->table = frames->header + sizeof header;
        frames->table_count = header.count;
    } else {
        index_section(frames);
    }
}

static struct eh_index_entry index_entry(const struct eh_frame *frames, uint64_t index) {
    if (!frames->table)
        return frames->index.items[index];
    int32_t pair[2];
    if (!frames->read(frames->context, frames->table + index * sizeof pair, pair, sizeof pair))
        return (struct eh_index_entry){UINT64_MAX, 0};
    return (struct eh_index_entry){frames->header + (int64_t)pair[0], frames->header + (int64_t)pair[1]};
}

bool eh_frame_find(struct eh_frame *frames, uint64_t address, struct eh_entry *entry) {
    *entry = (struct eh_entry){0};
    if (!frames->is_indexed)
        find_table(frames);
    uint64_t low = 0, high = frames->table ? frames->table_count : frames->index.count, found = 0;
    while (low < high) {
        uint64_t middle = low + (high - low) / 2;
        struct eh_index_entry candidate = index_entry(frames, middle);
        if (candidate.function <= address) {
            found = candidate.entry;
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return found && read_entry(frames, found, entry) && entry->start <= address && address < entry->end;
}

void eh_entry_free(struct eh_entry *entry) {
    free(entry->copy);
    free(entry->common_copy);
}

void eh_frame_free(struct eh_frame *frames) {
    free(frames->index.items);
}
