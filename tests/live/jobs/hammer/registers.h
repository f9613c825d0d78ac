#pragma once

/* Offsets into struct registers, for the assembly. */
#define REGISTERS_MASKS 2048
#define REGISTERS_RED_ZONE 2112
#define REGISTERS_GENERAL 2240
#define REGISTERS_FLAGS 2344
#define REGISTERS_X87 2352
#define REGISTERS_MXCSR 2360

#ifndef __ASSEMBLER__

#include <assert.h>
#include <stddef.h>
#include <stdint.h>

/* Carry, parity, adjust, zero, sign, direction and overflow. */
#define REGISTERS_FREE_FLAGS 0xcd5
#define REGISTERS_FIXED_FLAGS 0x202

struct registers {
    uint8_t vectors[32][64];
    uint64_t masks[8];
    uint64_t red_zone[16];
    uint64_t general[13]; /* all but rsp, rdi and rcx, which the routine lives on */
    uint64_t flags;
    int64_t x87;
    uint32_t mxcsr;
};

static_assert(offsetof(struct registers, masks) == REGISTERS_MASKS, "registers.S");
static_assert(offsetof(struct registers, red_zone) == REGISTERS_RED_ZONE, "registers.S");
static_assert(offsetof(struct registers, general) == REGISTERS_GENERAL, "registers.S");
static_assert(offsetof(struct registers, flags) == REGISTERS_FLAGS, "registers.S");
static_assert(offsetof(struct registers, x87) == REGISTERS_X87, "registers.S");
static_assert(offsetof(struct registers, mxcsr) == REGISTERS_MXCSR, "registers.S");

/* Puts the values in the processor, spins, and stores what the processor then holds. */
void registers_hold(struct registers *values, int vector_bytes);

#endif
