#include "observe/python/stack_reader.h"

#include "observe/python/functions.h"

/* Each further attempt moves the sample towards whatever lasts long, so the whole stack gets few. After
 * those, the time of calls too short to read goes to their caller. */
#define WHOLE_ATTEMPTS 2
#define ATTEMPTS 12
#define CODE_UNIT_SIZE 2

void python_stack_reader_init(struct python_stack_reader *stacks, const struct python_reader *reader,
                              const struct python_layout *layout) {
    stacks->codes =
        (struct python_code_cache){.reader = reader, .layout = layout, .functions = &stacks->functions};
}

void python_stack_reader_free(struct python_stack_reader *stacks) {
    python_code_cache_clear(&stacks->codes);
    intern_free(&stacks->functions);
}

static bool find_bytecode(const struct python_code_cache *codes, const struct python_raw_frame *raw,
                          uint64_t *start) {
    const struct python_offsets *at = &codes->layout->at;
    *start = raw->code + at->code_bytecode;
    if (!raw->bytecode_index)
        return true;
    /* The array of copies starts with its length. */
    uint64_t copies;
    return python_read_word(codes->reader, raw->code + at->code_bytecode_copies, &copies) &&
           python_read_word(codes->reader, copies + (1 + (uint64_t)raw->bytecode_index) * sizeof copies,
                            start);
}

/* In bytes; negative before the first instruction. False if the instruction is not one of this code. */
static bool find_offset(const struct python_code_cache *codes, const struct python_raw_frame *raw,
                        const struct python_code *code, int64_t *offset) {
    if (codes->layout->has_frame_objects) {
        *offset = (int64_t)raw->instruction * codes->layout->instruction_size;
        return *offset >= -CODE_UNIT_SIZE;
    }
    uint64_t start;
    if (!find_bytecode(codes, raw, &start))
        return false;
    *offset = (int64_t)(raw->instruction - start);
    return *offset >= -CODE_UNIT_SIZE && *offset < (int64_t)code->header.code_units * CODE_UNIT_SIZE;
}

static int line_at(const struct python_code *code, int64_t offset) {
    if (offset < 0)
        return code->header.first_line > 0 ? code->header.first_line : 0;
    return python_lines_find(code->lines.items, code->lines.count, (uint32_t)offset);
}

static bool name_frames(struct python_stack_reader *stacks, const struct python_raw_frame *raw, size_t count,
                        python_frame_list *frames) {
    frames->count = 0;
    for (size_t i = 0; i < count; i++) {
        const struct python_code *code = python_code_cache_find(&stacks->codes, raw[i].code, i == 0);
        int64_t offset;
        if (!code || !find_offset(&stacks->codes, &raw[i], code, &offset))
            return false;
        /* Python's own tracebacks also omit a frame that has not begun, and with it the helper frame that
         * checks what __init__ returns. */
        if (!stacks->codes.layout->has_frame_objects &&
            offset < (int64_t)code->header.first_traceable * CODE_UNIT_SIZE)
            continue;
        *LIST_APPEND(frames) = (struct python_frame){
            .function_id = code->function_id,
            .line = line_at(code, offset),
            .evaluation = raw[i].evaluation,
        };
    }
    return true;
}

static bool name_chain(struct python_stack_reader *stacks, python_frame_list *frames) {
    if (!name_frames(stacks, stacks->chain.frames, stacks->chain.depth, frames))
        return false;
    if (stacks->chain.is_cut)
        LIST_APPEND(frames)->function_id = python_functions_cut_mark(&stacks->functions);
    return true;
}

bool python_stack_reader_name(struct python_stack_reader *stacks, const struct python_raw_frame *raw,
                              size_t count, int64_t now_ns, python_frame_list *frames) {
    python_code_cache_start_round(&stacks->codes, now_ns);
    return name_frames(stacks, raw, count, frames) && !stacks->codes.has_replacement;
}

bool python_stack_reader_read(struct python_stack_reader *stacks, uint64_t thread, int64_t now_ns,
                              python_frame_list *frames) {
    struct python_code_cache *codes = &stacks->codes;
    for (int attempt = 0, torn = 0; attempt < ATTEMPTS; attempt++) {
        python_code_cache_start_round(codes, now_ns);
        bool has_chain =
            torn < WHOLE_ATTEMPTS
                ? python_chain_read(&stacks->chain, codes->reader, codes->layout, thread)
                : python_chain_read_lasting(&stacks->chain, codes->reader, codes->layout, thread);
        if (!has_chain || !name_chain(stacks, frames))
            torn++;
        /* Code that is new may have replaced what the walk saw. Code read both before and after it has not.
         */
        else if (!codes->has_news)
            return true;
    }
    frames->count = 0;
    return false;
}
