#include "observe/cpu/frame_rules.h"

#include <dwarf.h>

#define MAX_REMEMBERED_ROWS 8
#define MAX_EXPRESSION_BYTES 128

struct machine {
    const struct eh_entry *entry;
    struct intern_table *expressions;
    struct bytes program;
    uint64_t address;
    struct rule_row row, initial, remembered[MAX_REMEMBERED_ROWS];
    size_t remembered_count;
};

static uint64_t take_number(struct machine *machine) {
    return bytes_leb(&machine->program, false);
}

static uint64_t take_offset(struct machine *machine, bool is_signed) {
    return bytes_leb(&machine->program, is_signed) * machine->entry->data_factor;
}

static uint32_t take_expression(struct machine *machine) {
    uint64_t size = take_number(machine);
    struct bytes expression = bytes_take(&machine->program, size);
    machine->program.failed |= size > MAX_EXPRESSION_BYTES;
    return machine->program.failed ? 0 : intern_add(machine->expressions, expression.at, size, NULL);
}

/* Vector registers have rules too, which no unwinding needs. */
static void set_rule(struct machine *machine, uint64_t number, enum rule_kind kind, uint64_t operand) {
    if (number >= REGISTER_COUNT)
        return;
    machine->row.kinds[number] = kind;
    machine->row.operands[number] = (int32_t)operand;
}

static void restore_rule(struct machine *machine, uint64_t number) {
    if (number < REGISTER_COUNT)
        set_rule(machine, number, machine->initial.kinds[number], machine->initial.operands[number]);
}

static bool run_register_instruction(struct machine *machine, uint8_t code) {
    uint64_t number = take_number(machine);
    if (code == DW_CFA_offset_extended || code == DW_CFA_offset_extended_sf)
        set_rule(machine, number, RULE_AT_OFFSET, take_offset(machine, code == DW_CFA_offset_extended_sf));
    else if (code == DW_CFA_val_offset || code == DW_CFA_val_offset_sf)
        set_rule(machine, number, RULE_IS_OFFSET, take_offset(machine, code == DW_CFA_val_offset_sf));
    else if (code == DW_CFA_expression || code == DW_CFA_val_expression)
        set_rule(machine, number, code == DW_CFA_expression ? RULE_AT_EXPRESSION : RULE_IS_EXPRESSION,
                 take_expression(machine));
    else if (code == DW_CFA_undefined || code == DW_CFA_same_value)
        set_rule(machine, number, code == DW_CFA_undefined ? RULE_UNDEFINED : RULE_SAME, 0);
    else if (code == DW_CFA_register)
        set_rule(machine, number, RULE_IS_REGISTER, take_number(machine));
    else if (code == DW_CFA_restore_extended)
        restore_rule(machine, number);
    else
        return code == DW_CFA_GNU_args_size;
    return true;
}

static bool run_plain_instruction(struct machine *machine, uint8_t code) {
    struct rule_row *row = &machine->row;
    switch (code) {
    case DW_CFA_nop:
        return true;
    case DW_CFA_advance_loc1:
    case DW_CFA_advance_loc2:
    case DW_CFA_advance_loc4:
        machine->address += bytes_unsigned(&machine->program, 1U << (code - DW_CFA_advance_loc1)) *
                            machine->entry->code_factor;
        return true;
    case DW_CFA_remember_state:
        if (machine->remembered_count == MAX_REMEMBERED_ROWS)
            return false;
        machine->remembered[machine->remembered_count++] = *row;
        return true;
    case DW_CFA_restore_state:
        if (!machine->remembered_count)
            return false;
        *row = machine->remembered[--machine->remembered_count];
        return true;
    case DW_CFA_def_cfa:
    case DW_CFA_def_cfa_sf:
    case DW_CFA_def_cfa_register:
        row->base_register = take_number(machine);
        row->base_expression = 0;
        if (code != DW_CFA_def_cfa_register)
            row->base_offset =
                (int32_t)(code == DW_CFA_def_cfa ? take_number(machine) : take_offset(machine, true));
        return true;
    case DW_CFA_def_cfa_offset:
    case DW_CFA_def_cfa_offset_sf:
        row->base_offset =
            (int32_t)(code == DW_CFA_def_cfa_offset ? take_number(machine) : take_offset(machine, true));
        return true;
    case DW_CFA_def_cfa_expression:
        row->base_expression = take_expression(machine);
        return true;
    default:
        return run_register_instruction(machine, code);
    }
}

/* Runs on until the row is that of the address. */
static bool run(struct machine *machine, uint64_t address) {
    while (bytes_left(&machine->program) && machine->address <= address) {
        uint8_t code = bytes_unsigned(&machine->program, 1), operand = code & 0x3f;
        if (code - operand == DW_CFA_advance_loc)
            machine->address += operand * machine->entry->code_factor;
        else if (code - operand == DW_CFA_offset)
            set_rule(machine, operand, RULE_AT_OFFSET, take_offset(machine, false));
        else if (code - operand == DW_CFA_restore)
            restore_rule(machine, operand);
        else if (!run_plain_instruction(machine, code))
            return false;
    }
    return !machine->program.failed;
}

bool frame_rules_compute(const struct eh_entry *entry, uint64_t address, struct intern_table *expressions,
                         struct frame_rules *rules) {
    struct machine machine = {.entry = entry, .expressions = expressions, .program = entry->common_program};
    if (!run(&machine, UINT64_MAX))
        return false;
    machine.initial = machine.row;
    machine.program = entry->program;
    machine.address = entry->start;
    if (!run(&machine, entry->start))
        return false;
    bool is_split_off = machine.row.base_register != REGISTER_SP || machine.row.base_offset != 8;
    if (!run(&machine, address))
        return false;
    *rules = (struct frame_rules){entry->start, machine.row, entry->is_signal_frame, is_split_off};
    return true;
}
