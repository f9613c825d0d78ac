#include "record/memory/stacks.h"

#include "base/cleanup.h"
#include "record/cpu/namer.h"

#include <sys/param.h>

/* The source `cpu` numbers its frames from 1, on another thread, and stays below this. */
#define FIRST_ID (1 << 20)

uint32_t memory_stacks_find(const struct memory_stacks *stacks, uint64_t key) {
    const uint32_t *id = key ? TALLY_FIND(&stacks->ids, uint32_t, key) : NULL;
    return id ? *id : 0;
}

static uint32_t store_name(const struct memory_stacks *stacks, uint32_t offset) {
    AUTO_FREE char *text = probe_rows_text(stacks->rows, offset);
    return spool_intern_plain(stacks->rows->target->stream, *text ? text : "(unnamed)");
}

static uint32_t find_function(struct memory_stacks *stacks, uint64_t address) {
    struct code_place place;
    code_map_find(&stacks->code, address, &place);
    const uint64_t key[] = {place.binary ? place.binary->id : 0, place.rules    ? place.rules->function
                                                                 : place.binary ? place.address
                                                                                : 0};
    bool is_new;
    uint32_t id = intern_add(&stacks->function_keys, key, sizeof key, &is_new);
    if (is_new)
        record_add(&stacks->functions, RECORD_FUNCTION)->function = (struct function_record){
            .binary = place.binary,
            .address = key[1],
            .name = place.binary ? NULL : must_strdup(NATIVE_MARK_GENERATED),
            .kind = place.binary ? NATIVE_FRAME_CODE : NATIVE_FRAME_MARK,
        };
    return id - 1;
}

/* The probe tells apart each instruction that calls, and this only each line or native function. */
void memory_stacks_add(struct memory_stacks *stacks, const struct memory_record *record) {
    if (!record->frame.stack || stacks->ids.rows.count >= MEMORY_KNOWN_STACKS ||
        memory_stacks_find(stacks, record->frame.stack))
        return;
    bool is_python = record->kind == MEMORY_RECORD_PYTHON_FRAME, is_new;
    struct native_stack_row row = {
        .parent_id = memory_stacks_find(stacks, record->frame.parent),
        .function = is_python ? store_name(stacks, record->frame.function)
                              : find_function(stacks, record->frame.address),
        .file = is_python ? store_name(stacks, record->frame.file) : 0,
        .line = is_python ? MAX(record->frame.line, 0) : 0,
        .kind = is_python ? NATIVE_FRAME_PYTHON : NATIVE_FRAME_CODE,
    };
    row.id = FIRST_ID + intern_add(&stacks->nodes, &row, sizeof row, &is_new);
    *TALLY_ROW(&stacks->ids, uint32_t, record->frame.stack) = row.id;
    struct target *target = stacks->rows->target;
    if (is_new && is_python) {
        spool_add_row(target->stream, TABLE_NATIVE_STACKS, &row);
        code_note_frame(target->code, &(struct python_stack_row){.file = row.file, .line = row.line});
    } else if (is_new) {
        *LIST_APPEND(&stacks->unnamed) = row;
    }
}

void memory_stacks_close(struct memory_stacks *stacks) {
    struct spool_stream *stream = stacks->rows->target->stream;
    namer_name_now(&stacks->functions);
    LIST_EACH (row, &stacks->unnamed) {
        const struct function_record *function = &stacks->functions.items[row->function].function;
        row->address = function->address;
        row->function = spool_intern_plain(stream, function->name);
        row->file = function->file ? spool_intern_plain(stream, function->file) : 0;
        row->kind = function->kind;
        spool_add_row(stream, TABLE_NATIVE_STACKS, row);
    }
    LIST_EACH (record, &stacks->functions) {
        free(record->function.name);
        free(record->function.file);
    }
    free(stacks->functions.items);
    free(stacks->unnamed.items);
    intern_free(&stacks->nodes);
    intern_free(&stacks->function_keys);
    tally_free(&stacks->ids);
    code_map_free(&stacks->code);
}
